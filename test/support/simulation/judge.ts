// What must hold once a run has healed: identities, values, times, counts, alarms, settings and commands.
import { expect } from 'vitest';
import { PULSE_ADDRESS, TAG, TAGS } from './plant.ts';

/** Half the slowest round trip that a time is taken from, and what two sound clocks may differ by. */
const TIME_WITHIN_MS = 6000;
/** A poll of the slow meter takes two requests, and those that clear the line. */
const READ_WITHIN_MS = 8000;

const identityOf = ({ epoch, seq }) => `${epoch} ${seq}`;

function judgeIdentities(run, { records, losses, epochs }) {
  const stored = new Map(records.map((record) => [identityOf(record), record.gateway_id]));
  expect(stored.size, 'none twice, under any id').toBe(records.length);
  for (const record of records)
    expect(record.digest, `digest of ${identityOf(record)}`).toBe(run.witness.accepted.get(identityOf(record))?.digest);
  // Under an id that was given up, a wiped store is like a gateway that never returns.
  const ours = epochs.filter(({ gateway }) => gateway === run.gateway.id).map(({ id }) => id);
  // An epoch whose hello was overtaken by the running one's may be a clone's, until the next start.
  const known = new Set(ours.slice(0, ours.indexOf(run.witness.outbox.current.id) + 1));
  let lost = 0;
  for (const identity of run.witness.accepted.keys()) {
    const [epoch, seq] = identity.split(' ');
    const listed = losses.filter(
      (loss) => loss.epoch === epoch && loss.first_seq && loss.first_seq <= seq && (loss.last_seq ?? seq) >= +seq,
    );
    const reasons = listed.map(({ reason }) => reason);
    // What the cloud never heard of, nobody can list.
    if (run.wasWiped && !known.has(epoch)) continue;
    if (stored.has(identity))
      expect(
        listed.filter(({ gateway_id }) => gateway_id === stored.get(identity)),
        `${identity} is stored`,
      ).toEqual([]);
    else
      expect(
        reasons.filter((reason) => run.excused.has(reason)),
        `why ${identity} is lost, of ${reasons}`,
      ).not.toEqual([]);
    lost += Number(!stored.has(identity));
  }
  return { stored: stored.size, lost };
}

function judgeTimes(run, { records }) {
  const { boot: lastBoot } = run.gateway;
  for (const record of records) {
    const { trueMs, boot } = run.witness.accepted.get(identityOf(record));
    // A boot that heard nobody but a wrong NTP server cannot know better, nor one whose knowledge was destroyed.
    if (!trueMs || (boot.ntpHasLied && (boot.basis === 'ntp' || run.wasDamaged))) continue;
    if (record.clock !== 'unsynced')
      expect(Math.abs(record.event_time - trueMs), `${record.clock} time of ${identityOf(record)}`).toBeLessThan(TIME_WITHIN_MS);
    else if (!run.wasDamaged && record.gateway_id === run.gateway.id)
      expect(boot, `${identityOf(record)} is unsynced though its boot knows the time`).not.toBe(lastBoot);
  }
  return { corrected: records.filter(({ clock }) => clock === 'corrected').length };
}

function judgeValues(run, { readings }) {
  for (const reading of readings) {
    const { variable, value, raw_value, quality } = reading;
    const { layout, values, trueMs } = run.witness.accepted.get(identityOf(reading));
    const position = layout.points.findIndex(({ name }) => name === variable);
    const what = `${variable} of ${identityOf(reading)}`;
    expect(reading.device_id, what).toBe(layout.device);
    // The counter only ever rises, so it is the spike that is doubted and never what follows it.
    expect(quality, what).not.toBe('stepped_back');
    if (quality !== 'good') continue;
    expect(raw_value, what).toBeCloseTo(values[position] * layout.points[position].scale, 6);
    if (variable === 'temperature') expect(value, what).toBe(21.5);
    if (!(variable in TAGS)) continue;
    const readAtMs = run.startMs + (values[position] - TAGS[variable] * TAG) * 100;
    expect(
      Math.abs(readAtMs - trueMs),
      `${what} is ${values[position]}, which is another register's or another time's`,
    ).toBeLessThan(READ_WITHIN_MS);
  }
  return { doubted: readings.filter(({ value, quality }) => value !== null && quality !== 'good').length };
}

function judgeRefusals({ witness, isDestructive }, { losses }) {
  const counts = losses.filter(({ first_seq, reason }) => first_seq === null && reason !== 'events_refused');
  const refused = counts.reduce((sum, loss) => sum + loss.records, 0);
  const neverAccepted = witness.polls.length - [...witness.accepted.values()].filter(({ layout }) => layout).length;
  expect(refused, 'refused polls that are listed').toBeLessThanOrEqual(neverAccepted);
  if (!isDestructive)
    expect(refused, 'refused polls that are listed').toBeGreaterThanOrEqual(neverAccepted - witness.pollsAtRisk);
  return { refused };
}

function judgeAlarms({ witness }, { records, transitions }) {
  const inHistory = new Set(transitions.map(identityOf));
  const alarms = records.filter((record) => record.kind === 'alarm' && !witness.accepted.get(identityOf(record)).isRestated);
  expect(
    alarms.map(identityOf).filter((identity) => !inHistory.has(identity)),
    'alarms that are not in the history',
  ).toEqual([]);
  return { alarms: transitions.length };
}

async function judgeRules({ cloud, gateway }) {
  const { groups } = gateway.daemon.handlers.alarms();
  const inCloud = (await cloud.api('GET', 'devices/pump/rules')).groups;
  const described = (group, isActive) => `${group.origin} ${group.name} ${isActive ? 'active' : 'clear'}`;
  expect(inCloud.map((group) => described(group, group.triggered)).sort(), "the cloud's view of the rules").toEqual(
    groups.map((group) => described(group, group.state === 'active')).sort(),
  );
  const { calibration } = await cloud.api('GET', 'devices/pump');
  expect(gateway.daemon.status().devices.find(({ name }) => name === 'pump').ct_ratio, 'the ratio in force').toBe(
    calibration.ct_ratio,
  );
}

async function judgeCommands({ cloud, plant, commands, wasRestored }) {
  let written = 0;
  for (const [index, { id, expiresAtMs }] of commands.entries()) {
    const writes = plant.writes.get(PULSE_ADDRESS + index) ?? [];
    expect(writes.length, `writes of pulse${index}`).toBeLessThanOrEqual(1);
    expect(writes[0] ?? 0, `when pulse${index} was written`).toBeLessThanOrEqual(expiresAtMs + TIME_WITHIN_MS);
    written += writes.length;
    // A restored cloud has forgotten that it handed a command over, or the command itself.
    if (wasRestored) continue;
    const { outcome } = await cloud.api('GET', `devices/pump/command-results/${id}`);
    expect(
      writes.length === 1 ? ['done', 'unknown'] : ['expired', 'failed', 'unknown'],
      `the outcome of pulse${index}`,
    ).toContain(outcome);
  }
  return { written };
}

/** What both ends must agree on while the gateway runs. */
export async function judgeRunning(run) {
  await judgeRules(run);
  return run.tokens.judge();
}

/** Once it has stopped. Both return how often the things that they check came up. */
export async function judge(run) {
  const { db } = run.cloud.database;
  const found = {
    records: await db.query('select gateway_id, epoch, seq, kind, digest, event_time, clock from records'),
    readings: await db.query(
      "select epoch, seq, device_id, variable, value, raw_value, quality from readings where variable !~ '^v[1-9]'",
    ),
    losses: await db.query('select gateway_id, epoch, first_seq, last_seq, reason, records from losses'),
    epochs: await db.query(
      'select e.id, g.id as gateway from holdfast.epochs e join holdfast.gateways g on g.key = e.gateway_key order by e.key',
    ),
    transitions: await db.query(
      'select e.id as epoch, t.place[2] as seq from holdfast.transitions t join holdfast.epochs e on e.key = t.place[1]',
    ),
  };
  expect(await db.query('select * from conflicts')).toEqual([]);
  expect(await db.query('select * from parked')).toEqual([]);
  expect(await db.query('select id from holdfast.gateways where clone_seen_at is not null')).toEqual([]);
  expect(run.faultsLogged).toEqual([]);
  const counts = [judgeIdentities, judgeTimes, judgeValues, judgeRefusals, judgeAlarms].map((check) => check(run, found));
  expect((await run.cloud.api('GET', `gateways/${run.gateway.id}/audit`)).totals).toMatchObject({ pending: 0, unexplained: 0 });
  return Object.assign({}, ...counts, await judgeCommands(run), await run.versions.judge());
}
