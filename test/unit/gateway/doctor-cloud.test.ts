import { expect, test } from 'vitest';
import { certificateFinding, withDaemonLink } from '../../../gateway/doctor/cloud.ts';
import { ok, problem } from '../../../gateway/doctor/finding.ts';

const endingIn = (days) => ({ valid_to: new Date(Date.now() + (days + 0.5) * 86_400_000).toUTCString() });

test.each([
  [400, 90, 'ok', 'valid for 90 more days'],
  [400, 9, 'warning', 'valid for 9 more days, when its CA expires'],
  [9, 400, 'warning', 'valid for 9 more days'],
])('a certificate for %i days under a CA for %i holds until the earlier end', (leafDays, caDays, level, end) => {
  const root = endingIn(caDays);
  root.issuerCertificate = root;
  const message = `The certificate is trusted, and ${end}`;
  expect(certificateFinding({ ...endingIn(leafDays), issuerCertificate: root })).toMatchObject({ level, message });
});

test('a daemon that waits to reconnect is a warning, unless the way to the cloud has a problem of its own', () => {
  const status = { running: true, link: { state: 'disconnected', problem: 'no connection' } };
  const levels = (finding) => withDaemonLink([finding], status).map(({ level }) => level);
  expect([levels(ok('token', '')), levels(problem('dns', '', ''))]).toEqual([['ok', 'warning'], ['problem']]);
});
