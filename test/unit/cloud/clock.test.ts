import { expect, test } from 'vitest';
import { PROBATION_MS, TimeJudge } from '../../../cloud/platform/clock/judge.ts';
import { statusOf } from '../../../cloud/platform/clock/status.ts';

const TRUE_MS = Date.UTC(2027, 0, 1);
const DAY_MS = 86_400_000;
const YEAR_MS = 365 * DAY_MS;
const NEW = { knownMs: null, confirmed: false, earliestMs: null };
const stoppedFor = (ms) => ({ knownMs: TRUE_MS - ms, confirmed: true, earliestMs: TRUE_MS - ms });

/** Every time is given as its error. */
function start(remembered, process = 0, database = 0) {
  let monoMs = 0;
  let readings = { process: TRUE_MS + process, database: TRUE_MS + database };
  const judge = new TimeJudge(remembered, readings, monoMs);
  const shown = (errorMs) => (errorMs === null ? null : TRUE_MS + errorMs);
  return {
    judge,
    set(process, database) {
      readings = { process: TRUE_MS + process, database: TRUE_MS + database };
      judge.judge(readings, monoMs);
    },
    wait(ms) {
      monoMs += ms;
      judge.judge(readings, monoMs);
    },
    hear(gateway, system, firm = null) {
      judge.hear(gateway, { system: shown(system), firm: shown(firm) }, monoMs);
      judge.judge(readings, monoMs);
    },
    verdict: () => [judge.assurance, judge.offsetMs - TRUE_MS, judge.earliestOffsetMs && judge.earliestOffsetMs - TRUE_MS],
    problem: () => statusOf(judge, monoMs).problem,
  };
}

test("a new cloud believes its two clocks, and is certain once a gateway's agrees", () => {
  const cloud = start(NEW);
  cloud.hear('stale', -DAY_MS);
  expect([cloud.verdict(), cloud.problem()]).toEqual([['likely', 0, 0], null]);
  cloud.hear('right', -300);
  expect(cloud.verdict()).toEqual(['certain', 0, 0]);
});

test.each([
  [-40 * DAY_MS, 0, "the clock of the cloud's machine is 40d behind"],
  [YEAR_MS, 0, "the clock of the cloud's machine is 365d ahead"],
  [0, YEAR_MS, "the database's clock is 365d ahead"],
  [0, -40 * DAY_MS, "the database's clock is 40d behind"],
])(
  'with the process out by %d and the database by %d, it keeps the right time and names the wrong clock',
  (process, database, words) => {
    const running = start(stoppedFor(0));
    running.set(process, database);
    for (const cloud of [running, start(stoppedFor(0), process, database)]) {
      cloud.wait(2 * PROBATION_MS);
      expect(cloud.verdict()).toEqual(['none', 0, null]);
      expect(cloud.problem()).toMatch(/The clock of the cloud's machine is \d+d (ahead of|behind) the database's/);
      cloud.hear('site', 0);
      expect(cloud.verdict()).toEqual(['certain', 0, 0]);
      expect(cloud.problem()).toContain(words);
      cloud.set(0, 0);
      expect([cloud.verdict(), cloud.problem()]).toEqual([['certain', 0, 0], null]);
    }
  },
);

test('a step of both clocks that nobody confirms makes nothing old, even once it is believed', () => {
  const running = start(stoppedFor(0));
  running.set(YEAR_MS, YEAR_MS);
  for (const cloud of [running, start(stoppedFor(0), YEAR_MS, YEAR_MS)]) {
    expect(cloud.verdict()).toMatchObject({ 0: 'none', 2: null });
    cloud.wait(PROBATION_MS);
    expect(cloud.verdict()).toEqual(['likely', YEAR_MS, 0]);
    cloud.set(0, 0);
    cloud.hear('site', 0);
    expect(cloud.verdict()).toEqual(['certain', 0, 0]);
  }
});

test('gateways that are sure of the time keep a wrong cloud in doubt, until the operator decides', () => {
  const cloud = start(stoppedFor(0), YEAR_MS, YEAR_MS);
  for (let minute = 0; minute < 60; minute++) {
    cloud.hear('site', 0, 0);
    cloud.wait(60_000);
  }
  expect(cloud.verdict()).toMatchObject({ 0: 'none', 2: null });
  expect(cloud.problem()).toContain('disagree with those of 1 of its gateways');
  cloud.judge.confirm();
  cloud.hear('site', 0, 0);
  expect(cloud.verdict()).toEqual(['certain', YEAR_MS, YEAR_MS]);
});

test('after a real stop of days, the first gateway that kept its time ends the doubt', () => {
  const cloud = start(stoppedFor(3 * DAY_MS));
  expect(cloud.verdict()).toEqual(['none', 0, null]);
  cloud.hear('site', -DAY_MS, -9000);
  expect(cloud.verdict()).toEqual(['certain', 0, 0]);
});

test('one gateway does not unseat a time that others show, and one that was paused does not even alone', () => {
  const cloud = start(stoppedFor(0));
  cloud.hear('paused', -DAY_MS, -DAY_MS);
  expect(cloud.verdict()).toEqual(['certain', 0, 0]);
  for (const gateway of ['a', 'b', 'c']) cloud.hear(gateway, 0, 0);
  cloud.hear('wrong', YEAR_MS, YEAR_MS);
  expect(cloud.verdict()).toEqual(['certain', 0, 0]);
});

test('a cloud that was paused learns so from its gateways, and follows its clocks once they are set', () => {
  const cloud = start(stoppedFor(0));
  cloud.hear('site', DAY_MS, DAY_MS);
  expect(cloud.verdict()[0]).toBe('none');
  cloud.set(DAY_MS, DAY_MS);
  cloud.hear('site', DAY_MS, DAY_MS);
  expect(cloud.verdict()).toEqual(['certain', DAY_MS, DAY_MS]);
});

test('a small step of both clocks is followed at once', () => {
  const cloud = start(stoppedFor(0));
  cloud.set(20_000, 20_000);
  expect(cloud.verdict()).toEqual(['certain', 20_000, 20_000]);
});

test('a cloud that starts with wrong clocks carries on as before once they are set', () => {
  const cloud = start(stoppedFor(30_000), -40 * DAY_MS, -40 * DAY_MS);
  cloud.wait(600_000);
  expect(cloud.verdict()[0]).toBe('none');
  cloud.set(0, 0);
  expect(cloud.verdict()).toEqual(['certain', 0, 0]);
});

test('a long stop alone contradicts nothing, but clocks that went back or that differ do', () => {
  const contradicted = (...errors) => start(stoppedFor(DAY_MS), ...errors).judge.isContradicted;
  expect([contradicted(0, 0), contradicted(-40 * DAY_MS, -40 * DAY_MS), contradicted(0, YEAR_MS)]).toEqual([false, true, true]);
});

test("the operator's word does not hide a gateway's objection", () => {
  const { judge, set, hear } = start(stoppedFor(0));
  set(-40 * DAY_MS, -40 * DAY_MS);
  judge.confirm();
  hear('a', 0, 0);
  expect(statusOf(judge, 0)).toMatchObject({
    state: 'trusted',
    problem: expect.stringContaining('1 of its gateways show another'),
  });
});
