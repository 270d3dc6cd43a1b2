import { once } from 'node:events';
import { createServer } from 'node:https';
import { SMTPServer } from 'smtp-server';
import { expect, test } from 'vitest';
import { mailServerOf } from '../../../../cloud/config.ts';
import { send } from '../../../../cloud/notify/channels.ts';
import { createAuthority, issueServerCertificate } from '../../../../cloud/platform/tls/certificates.ts';
import { SECRET, startReceiver } from '../../../support/alarms/rig.ts';
import { testScope } from '../../../support/scope.ts';

const message = { kind: 'alarm', title: 'Overvoltage', text: 'L1 was 312.5 V', urgent: true, facts: {} };
const envelope = (channel, address) => ({ idempotencyKey: 'key-1', channel, address, secret: SECRET });
const toMaria = envelope('email', 'maria@example.com');
const untrusted = await issueServerCertificate(await createAuthority(), ['127.0.0.1']);
const NOT_TRUSTED = /^The receiver's certificate is not trusted \(UNABLE_TO_VERIFY_LEAF_SIGNATURE\)\. .*NODE_EXTRA_CA_CERTS/;

async function startMailServer(options) {
  const server = new SMTPServer({ disableReverseLookup: true, ...untrusted, ...options }).on('error', () => {});
  await once(server.listen(0, '127.0.0.1'), 'listening');
  testScope().defer(() => new Promise((resolve) => server.close(resolve)));
  return `127.0.0.1:${server.server.address().port}`;
}

test.each(['smtps', 'smtp'])('an untrusted certificate is named as such over %s', async (scheme) => {
  const host = await startMailServer({ secure: scheme === 'smtps' });
  await expect(send(toMaria, message, mailServerOf({ SMTP_URL: `${scheme}://${host}` }))).rejects.toThrow(NOT_TRUSTED);
});

test.each(['webhook', 'ntfy'])('an untrusted certificate is named as such for %s', async (channel) => {
  const server = createServer(untrusted);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  testScope().defer(() => server.close());
  const reason = await send(envelope(channel, `https://127.0.0.1:${server.address().port}/secret`), message, null).catch(
    (error) => error.message,
  );
  expect(reason).toMatch(NOT_TRUSTED);
});

test('TLS to a port that speaks none is named as such', async () => {
  const mail = mailServerOf({ SMTP_URL: `smtps://${await startMailServer({})}` });
  await expect(send(toMaria, message, mail)).rejects.toThrow(/^No TLS connection could be made .*smtp:\/\//);
  const { url } = await startReceiver();
  await expect(send(envelope('webhook', url.replace('http', 'https')), message, null)).rejects.toThrow(/^No TLS connection/);
});

test('the user in SMTP_URL is decoded, both to log in and as the sender', async () => {
  const seen = [];
  const host = await startMailServer({
    disabledCommands: ['STARTTLS'],
    allowInsecureAuth: true,
    onAuth: ({ username, password }, _, done) => done(null, { user: seen.push(username, password) }),
    onMailFrom: ({ address }, _, done) => done(void seen.push(address)),
    onData: (stream, _, done) => stream.on('end', done).resume(),
  });
  const mail = mailServerOf({ SMTP_URL: `smtp://o%27neil%2Balarms%40example.com:a%2Bb%3A%25@${host}` });
  await send(toMaria, message, mail);
  expect(seen).toEqual(["o'neil+alarms@example.com", 'a+b:%', "o'neil+alarms@example.com"]);
});

test.each([
  ['ntfy', '12:00', {}, '{"code":42908,"http":429}', /daily quota .* 250/, 3_600_000],
  ['ntfy', '23:50', {}, '{"code":42908,"http":429}', /daily quota/, 660_000],
  ['ntfy', '12:00', {}, '{"code":42901,"http":429}', /too many messages/, 10_000],
  ['ntfy', '12:00', {}, '<html>', /too many messages/, 10_000],
  ['webhook', '12:00', { 'retry-after': '120' }, '', /too many messages/, 120_000],
  ['webhook', '12:00', { 'retry-after': 'Mon, 04 Jan 2027 12:05:00 GMT' }, '', /too many messages/, 300_000],
  ['webhook', '12:00', { 'retry-after': '99999999999' }, '', /too many messages/, 3_600_000],
])('a 429 from %s at %s with %j %s says why, and how long to wait', async (channel, time, headers, body, reason, waitMs) => {
  const nowMs = Date.parse(`2027-01-04T${time}Z`);
  const receiver = await startReceiver();
  receiver.answer = (response) => response.writeHead(429, headers).end(body);
  await expect(send({ ...envelope(channel, `${receiver.url}/topic`), nowMs }, message, null)).rejects.toMatchObject({
    message: expect.stringMatching(reason),
    waitMs,
  });
});

test("a webhook is signed at the cloud's checked time", async () => {
  const receiver = await startReceiver();
  await send({ ...envelope('webhook', receiver.url), nowMs: 1_234_567_890_000 }, message, null);
  expect(receiver.requests[0].headers['holdfast-signature']).toMatch(/^t=1234567890,/);
});
