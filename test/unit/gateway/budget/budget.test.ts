import { describe, expect, test } from 'vitest';
import { Budget } from '../../../../gateway/budget/budget.ts';
import { periodOf } from '../../../../gateway/budget/usage.ts';
import { seededRandom } from '../../../../gateway/simulate/random.ts';
import { budgetWarningsOf } from '../../../../gateway/status/warnings.ts';
import { dataUseSchema } from '../../../../shared/wire/data-use.ts';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const dateOf = (ms) => new Date(ms).toISOString().slice(0, 10);

/** A budget whose saved state outlives a restart. `errorMs` is how wrong the clock is, and `isKnown` whether it is believed. */
class Site {
  monoMs = 0;
  errorMs = 0;
  isKnown = true;
  saves = 0;
  fill = { free_bytes: 2 ** 30, used_bytes: 0 };
  logged = [];
  #state = new Map();

  constructor(start, bytes = 30e6, renewsOn = 1) {
    this.startMs = Date.parse(start);
    this.cloud = { sendEveryMs: null, budget: bytes && { bytes, renewsOn } };
    this.restart();
  }

  restart() {
    const site = this;
    const saveState = (key, value) => this.#state.set(key, JSON.parse(JSON.stringify(value))) && this.saves++;
    this.budget = new Budget({
      journal: { saveState, loadState: () => this.#state, fill: this.fill },
      clock: {
        trueNow: () => ({ wallMs: this.startMs + this.monoMs + this.errorMs }),
        get trueOffsetMs() {
          return site.isKnown ? site.startMs + site.errorMs : null;
        },
      },
      log: { warn: (message) => this.logged.push(message) },
      monoMs: () => this.monoMs,
      config: () => ({ cloud: this.cloud, outbox: { maxBytes: 2 ** 31 } }),
    });
  }

  pass(ms, bytes = 0, purpose = 'usual') {
    if (bytes > 0) this.budget.spend(bytes, purpose);
    this.monoMs += ms;
    this.budget.tick();
    return this.budget.status();
  }

  steadily(ms, bytesPerDay, stepMs = 10 * MINUTE) {
    for (let passed = 0; passed < ms; passed += stepMs) this.pass(stepMs, Math.round((bytesPerDay * stepMs) / DAY));
    return this.budget.status();
  }
}

describe('the count', () => {
  test.each([
    ['2027-01-14T23:59Z', 15, '2026-12-15', '2027-01-15'],
    ['2027-01-15T00:00Z', 15, '2027-01-15', '2027-02-15'],
    ['2027-02-27T12:00Z', 31, '2027-01-31', '2027-02-28'],
    ['2027-02-28T12:00Z', 31, '2027-02-28', '2027-03-31'],
    ['2028-02-28T12:00Z', 30, '2028-01-30', '2028-02-29'],
  ])('at %s a plan that renews on day %i runs from %s to %s', (at, day, ...expected) => {
    expect(Object.values(periodOf(Date.parse(at), day)).map(dateOf)).toEqual(expected);
  });

  test('starts again at the renewal, and is worked out anew for another renewal day', () => {
    const site = new Site('2027-01-10', 30e6, 15);
    expect(site.steadily(4 * DAY, 144_000).used_bytes).toBe(4 * 144_000);
    expect(site.steadily(3 * DAY, 144_000)).toMatchObject({ used_bytes: 2 * 144_000, renews_on: '2027-02-15' });
    site.cloud.budget.renewsOn = 12;
    expect(site.pass(0)).toMatchObject({ used_bytes: 5 * 144_000, renews_on: '2027-02-12' });
  });

  test.each([-20_000 * DAY, 400 * DAY])(
    'a boot with a clock that is off by %i ms neither renews the plan nor loses bytes',
    (errorMs) => {
      const site = new Site('2027-01-10');
      site.pass(HOUR, 5e6);
      Object.assign(site, { errorMs, isKnown: false }).restart();
      expect(site.pass(HOUR, 1000)).toMatchObject({ used_bytes: 5_001_000, renews_on: '2027-02-01' });
      expect(Object.assign(site, { errorMs: 0, isKnown: true }).pass(HOUR).used_bytes).toBe(5_001_000);
    },
  );

  test('what is spent before the time is known, after a renewal that passed while it was off, goes to the new month', () => {
    const site = new Site('2027-01-30');
    site.pass(HOUR, 5e6);
    site.monoMs += 5 * DAY;
    Object.assign(site, { isKnown: false }).restart();
    site.pass(MINUTE, 4000, 'connecting');
    expect(Object.assign(site, { isKnown: true }).pass(MINUTE)).toMatchObject({ used_bytes: 4000, renews_on: '2027-03-01' });
  });

  test('a clock that was believed a year ahead gives the month back when it is mended', () => {
    const site = new Site('2027-01-10');
    site.pass(HOUR, 5e6);
    Object.assign(site, { errorMs: 365 * DAY }).pass(0);
    site.pass(HOUR, 1000);
    expect(Object.assign(site, { errorMs: 0 }).pass(HOUR)).toMatchObject({ used_bytes: 5_001_000, renews_on: '2027-02-01' });
  });

  test('loses under 2% to power cuts however often they come, and is saved about six times an hour', () => {
    const random = seededRandom(1);
    const site = new Site('2027-01-01', 0);
    let spent = 0;
    for (let run = 0; run < 40; run++) {
      for (let seconds = 3000 * random() ** 4; seconds > 0; seconds--, spent += 300) site.pass(1000, 300);
      site.restart();
    }
    expect(site.budget.status().used_bytes / spent).toBeGreaterThan(0.98);
    site.steadily(DAY, 1e6, MINUTE);
    const { saves } = site;
    site.steadily(DAY, 1e6, MINUTE);
    expect(site.saves - saves).toBeLessThanOrEqual(6 * 24);
  });
});

describe('the forecast', () => {
  test('comes after an hour, and is not misled by the start, a transfer or an outage', () => {
    const site = new Site('2027-04-01');
    expect(site.pass(MINUTE, 6000, 'connecting').forecast_bytes).toBeNull();
    expect(site.steadily(2 * HOUR, 144_000).forecast_bytes / (30 * 144_000)).toBeCloseTo(1, 1);
    expect(site.pass(MINUTE, 1e6, 'transfer').forecast_bytes / (30 * 144_000 + 1e6)).toBeCloseTo(1, 1);
    site.steadily(DAY, 144_000);
    expect(site.steadily(5 * DAY, 0).forecast_bytes / (25 * 144_000 + 1e6)).toBeCloseTo(1, 1);
  });

  test('warns on the first day of a month that would not fit, before anything is delayed', () => {
    const status = new Site('2027-04-01').steadily(2 * HOUR, 1.2e6);
    expect(status.budget).toMatchObject({ state: 'at_risk', send_every_ms: 0 });
    expect(budgetWarningsOf(status)).toMatchObject([{ code: 'BUDGET_TIGHT', message: expect.stringContaining('by 2027-05-01') }]);
  });
});

describe('the allowance', () => {
  test('leaves a site that fits alone for the whole month', () => {
    const site = new Site('2027-04-01');
    site.steadily(29.9 * DAY, 0.9e6, 20 * MINUTE);
    expect(site.logged).toEqual([]);
    expect([site.budget.sendEveryMs(), site.budget.keepAliveMs(), site.budget.reconnectAfterMs()]).toEqual([0, 0, 0]);
  });

  test.each([1, 2, 3, 4])('keeps any site that obeys it within its budget, with few changes (seed %i)', (seed) => {
    const random = seededRandom(seed);
    const bytes = Math.round(1e6 * 200 ** random());
    const site = new Site('2027-04-01', bytes);
    const { budget } = site;
    const readingBytesPerStep = ((bytes * 4 * random() ** 2) / 30 / DAY) * 5 * MINUTE;
    let [queued, changes, everyMs, sentAtMs, spokeAtMs] = [0, 0, 0, 0, 0];
    while (site.monoMs < 30 * DAY - 10 * MINUTE) {
      queued += readingBytesPerStep;
      changes += Number(everyMs !== budget.sendEveryMs());
      everyMs = budget.sendEveryMs();
      let spent = 0;
      if (site.monoMs - sentAtMs >= everyMs) {
        const sent = Math.min(queued, budget.roomBytes());
        if (sent > 0) spent = Math.round(sent + 350 * Math.max(1, (5 * MINUTE) / Math.max(everyMs, 10_000)));
        [queued, sentAtMs] = [queued - sent, site.monoMs];
      }
      if (spent === 0 && site.monoMs - spokeAtMs >= budget.keepAliveMs()) spent = 240;
      if (spent > 0) spokeAtMs = site.monoMs;
      site.pass(5 * MINUTE, spent);
    }
    const status = dataUseSchema.parse(budget.status());
    expect(status.used_bytes).toBeLessThanOrEqual(bytes);
    // What is still queued was not held back for nothing.
    if (queued > 0.02 * bytes) expect(status.used_bytes).toBeGreaterThan(0.9 * bytes);
    expect(changes).toBeLessThan(40);
  });

  test('refuses a transfer that would take more than half of what is left', () => {
    const site = new Site('2027-04-01');
    expect(site.budget.refusalOf(20e6)).toMatch(/needs 21.6MB, and data_budget can spare 13.2MB until 2027-05-01/);
    expect(site.budget.refusalOf(10e6)).toBeNull();
  });

  /** 20 MB are left for 20 days. */
  const SETBACKS: Record<string, () => Site> = {
    'a large download': () => {
      const site = new Site('2027-04-11', 90e6);
      site.pass(1000, 65.5e6, 'transfer');
      return site;
    },
    'a lowered budget': () => {
      const site = new Site('2027-04-11', 900e6);
      site.pass(1000, 65.5e6);
      site.cloud.budget.bytes = 90e6;
      site.pass(1000);
      return site;
    },
  };

  test.each(Object.keys(SETBACKS))('after %s, readings get what is left at an even pace, across restarts', (setback) => {
    const site = SETBACKS[setback]();
    const takenIn = (hours) => {
      const before = site.budget.status().used_bytes;
      for (let hour = 0; hour < hours; hour++) {
        site.budget.spend(site.budget.roomBytes(), 'usual');
        site.budget.save();
        site.restart();
        site.pass(HOUR);
      }
      return site.budget.status().used_bytes - before;
    };
    expect(takenIn(6) / 0.25e6).toBeCloseTo(1, 1);
    expect(takenIn(48) / 2e6).toBeCloseTo(1, 1);
    takenIn(20 * 24 - 55);
    expect(site.budget.status().used_bytes).toSatisfy((bytes: number) => bytes > 85e6 && bytes <= 85.5e6);
  });

  test('a site that needs less than that pace is not delayed by a download, nor by the restart after it', () => {
    const site = SETBACKS['a large download']();
    site.budget.spend(1e6, 'transfer');
    expect(site.budget.roomBytes()).toBeGreaterThan(0);
    site.pass(1000);
    site.restart();
    site.pass(1000, 8000, 'connecting');
    for (let step = 0; step < 24 * 6; step++) site.pass(10 * MINUTE, Math.min(5000, site.budget.roomBytes()));
    expect([site.logged, site.budget.sendEveryMs()]).toEqual([[], 0]);
  });

  test('neither spaces nor holds readings while the outbox is nearly full', () => {
    const site = new Site('2027-04-01', 5e6);
    site.steadily(3 * HOUR, 100e6);
    expect([site.budget.sendEveryMs(), site.budget.roomBytes()]).toEqual([HOUR, 0]);
    Object.assign(site.fill, { free_bytes: 3e5, used_bytes: 7e5 });
    expect([site.budget.sendEveryMs(), site.budget.roomBytes() > 0]).toEqual([0, true]);
    expect(budgetWarningsOf(site.budget.status())).toMatchObject([{ code: 'BUDGET_OVERRUN' }]);
  });

  test('spaces connections that keep ending, and a larger budget lifts every limit at once', () => {
    const site = new Site('2027-04-01', 5e6);
    site.pass(MINUTE, 4000, 'connecting');
    expect(site.budget.reconnectAfterMs()).toBe(0);
    site.pass(MINUTE, 6e6, 'connecting');
    expect(site.budget.reconnectAfterMs()).toBeGreaterThan(HOUR);
    expect(site.budget.roomBytes()).toBe(0);
    expect(site.pass(HOUR).budget.state).toBe('spent');
    site.cloud.budget = { bytes: 1e9, renewsOn: 1 };
    expect(site.pass(1000).budget).toEqual({ bytes: 1e9, state: 'within', send_every_ms: 0 });
    expect([site.budget.keepAliveMs(), site.budget.reconnectAfterMs()]).toEqual([0, 0]);
  });
});
