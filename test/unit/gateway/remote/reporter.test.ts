import { expect, test } from 'vitest';
import { Reporter } from '../../../../gateway/remote/diagnosis/reporter.ts';
import { seededRandom } from '../../../../gateway/simulate/random.ts';
import { UNLIMITED } from '../../../../gateway/uplink/allowance.ts';
import { silentLog } from '../../../../shared/log.ts';
import { MAX_OUTPUT_CHARACTERS, reportSchema } from '../../../../shared/wire/diagnosis.ts';
import { virtualTimers } from '../../../support/virtual-bus.ts';

function reporterOn(bytesPerSecond) {
  const [timers, stop, reports] = [virtualTimers(), new AbortController(), []];
  const calls = {
    link: { bytesPerSecond: () => bytesPerSecond, hasBacklog: () => false },
    async call(_, report) {
      reports.push(reportSchema.parse(report));
      return { body: { next: 'continue' } };
    },
  };
  const host = { calls, timers, allowance: UNLIMITED, log: silentLog, stopping: new AbortController().signal };
  const reporter = new Reporter(host, 1, stop, (text) => text);
  const sent = (stream) =>
    reports.flatMap(({ parts }) => parts.flatMap((part) => (part.stream === stream ? part.text : []))).join('');
  return { reporter, stop, reports, sent, end: (status) => timers.until(reporter.end(status)) };
}

test.each([500, 10_000, 1e7])(
  'at %d bytes a second, any output arrives whole, in pieces that split no character',
  async (rate) => {
    const { reporter, reports, sent, end } = reporterOn(rate);
    const random = seededRandom(rate);
    const printed = { stdout: '', stderr: '' };
    for (let line = 0; line < 300; line++) {
      const text = Array.from({ length: 200 * random() }, () => (random() < 0.5 ? '🔌' : 'é')).join('');
      const stream = random() < 0.3 ? 'stderr' : 'stdout';
      (stream === 'stdout' ? reporter.print : reporter.note)(text);
      printed[stream] += `${text}\n`;
    }
    expect(await end(0)).toBe(true);
    expect({ stdout: sent('stdout'), stderr: sent('stderr') }).toEqual(printed);
    expect(reports.flatMap(({ parts }) => parts).filter(({ text }) => !text.isWellFormed())).toEqual([]);
    const longest = Math.max(...reports.map(({ parts }) => parts.reduce((sum, { text }) => sum + text.length, 0)));
    expect(longest).toBeLessThan(Math.min(21_000, Math.max(700, rate * 0.6)));
  },
);

test('output past the limit stops the request, which fails and says why', async () => {
  const { reporter, stop, reports, sent, end } = reporterOn(1e7);
  for (let line = 0; line < 2000 && !stop.signal.aborted; line++) reporter.print('x'.repeat(999));
  await end(0);
  expect(sent('stderr')).toMatch(/^Stopped: its output would be over /);
  expect(sent('stdout').length + sent('stderr').length).toBeLessThanOrEqual(MAX_OUTPUT_CHARACTERS);
  expect(reports.at(-1).exit_status).toBe(1);
});
