// The real alarms and commands on an injected clock, a journal that forgets what was not committed, and a scripted bus.
import { onTestFinished, vi } from 'vitest';
import { createCommands } from '../../../../gateway/commands/commands.ts';
import { createAlarms } from '../../../../gateway/rules/alarms.ts';
import { YamlFile } from '../../../../shared/config/yaml-file.ts';
import { silentLog } from '../../../../shared/log.ts';
import { Quality } from '../../../../shared/records/quality.ts';
import { ruleHash, sentSyntax } from '../../../../shared/rules/defaults.ts';
import { groupSchema } from '../../../../shared/rules/definition.ts';
import { alarmBodySchema, commandBodySchema, inventoryBodySchema } from '../../../../shared/rules/events.ts';
import { readRules } from '../../../../shared/site/rules.ts';
import { DEFAULT_SETTINGS } from '../../../../shared/wire/settings.ts';

export const START = Date.UTC(2027, 0, 1);
const SCHEMAS = { alarm: alarmBodySchema, command: commandBodySchema, config: inventoryBodySchema };

function device(name, unit, everyMs, points, commands = {}, ctRatio = null) {
  const full = points.map((point) => ({ type: 'u16', unit: '', scale: 1, ct: false, vt: false, counter: false, ...point }));
  const layout = { device: `gw.${name}`, name, profile: null, everyMs, ctRatio, vtRatio: 1, points: full };
  return {
    name,
    id: `gw.${name}`,
    bus: 'lan',
    unit,
    everyMs,
    layout,
    points: full,
    slow: [],
    commands: new Map(Object.entries(commands)),
  };
}

export function devices({ everyMs = 1000, ctRatio = 40, commands: more = {} } = {}) {
  const coil = (address, value, idempotent = true) => ({ table: 'coil', address, type: 'bool', value, idempotent });
  const points = [
    { name: 'V', type: 'f32', unit: 'V' },
    { name: 'I', type: 'f64', unit: 'A' },
    { name: 'status' },
    { name: 'signed', type: 'i16' },
    { name: 'wide', type: 'u64' },
    { name: 'amps', type: 'i16', scale: 0.01, ct: true, unit: 'A' },
  ];
  const commands = { stop: coil(0, false), start: coil(0, true), horn: coil(1, true), pulse: coil(2, true, false) };
  return [
    device('main', 1, everyMs, points, { ...commands, ...more }, ctRatio),
    device('pump', 2, everyMs, [{ name: 'bar' }], { stop: coil(0, false) }),
  ];
}

export function configOf(groups, deviceOptions = {}) {
  const rules = groups.map((group) => ({ name: 'G', device: 'main', ...group }));
  const file = new YamlFile('gateway.yaml', JSON.stringify({ rules }));
  const config = { devices: devices(deviceOptions), rules: [] };
  config.rules = readRules(file, config.devices);
  file.throwIfInvalid();
  return config;
}

export function cloudSettings(groups, policy = null) {
  const assigned = groups.map((given) => {
    const group = groupSchema.safeParse(given).data;
    return { name: given.name, hash: group ? ruleHash(group) : 'bad', definition: group ? sentSyntax(group) : given };
  });
  const device = 'gw.main';
  return { ...DEFAULT_SETTINGS, rules: [{ device, groups: assigned }], command_policy: policy ? [{ device, ...policy }] : [] };
}

export const over = (value = 300, rest = {}) => ({ type: 'threshold', variable: 'V', operator: '>', value, ...rest });
export const lasting = (duration, rest = {}) => ({
  type: 'duration',
  variable: 'I',
  operator: '>',
  value: 50,
  duration,
  ...rest,
});
export const step = (rest = {}) => ({ type: 'register_transition', variable: 'status', from: 0x0101, to: 0x0111, ...rest });
export const bit = (bit, rest = {}) => ({ type: 'register_bit', variable: 'status', bit, expected: true, ...rest });
export const gap = (duration, rest = {}) => ({ type: 'stream_gap', duration, ...rest });

export class Rig {
  monoMs = 5000;
  wallMs = START;
  synced = true;
  bootId = 'boot-1';
  cloudMs = null;
  cloudCt = null;
  diskFull = false;
  /** Writes get no answer. */
  busHangs = false;
  writeResult = { outcome: 'done', verified: true, attempts: 1, detail: '' };
  writes = [];
  saves = 0;
  commits = 0;
  disk = { state: new Map(), events: [] };
  pending = { state: new Map(), events: [] };

  constructor(groups, { settings = DEFAULT_SETTINGS, ...deviceOptions } = {}) {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => vi.useRealTimers());
    this.deviceOptions = deviceOptions;
    this.config = configOf(groups, deviceOptions);
    this.settings = settings;
    this.start();
  }

  start() {
    const journal = {
      record: (kind, body) =>
        this.pending.events.push({ kind, wallMs: this.wallMs, body: SCHEMAS[kind].parse(JSON.parse(JSON.stringify(body))) }),
      saveState: (key, value) => {
        this.saves++;
        this.pending.state.set(key, JSON.stringify(value));
      },
      loadState: (prefix) =>
        new Map([...this.disk.state].filter(([key]) => key.startsWith(prefix)).map(([key, text]) => [key, JSON.parse(text)])),
      commit: () => ++this.commits > 0 && this.commit(),
    };
    const write = ({ device, name, write: { value } }, policy) => {
      this.writes.push({
        device: device.name,
        name,
        value,
        policy,
        onDisk: [...this.disk.state.keys()],
        alarmsOnDisk: this.events('alarm').length,
      });
      return this.busHangs ? new Promise(() => {}) : Promise.resolve(this.writeResult);
    };
    const context = {
      log: silentLog,
      journal,
      site: { write },
      bootId: this.bootId,
      timers: { create: (onDue) => this.timer(onDue) },
      now: () => ({ monoMs: this.monoMs, wallMs: this.wallMs, synced: this.synced }),
      latestCloudTimeMs: () => this.cloudMs,
      ratiosOf: (device) => ({ ct: this.cloudCt ?? device.layout.ctRatio, vt: 1 }),
    };
    this.commands = createCommands(context);
    this.alarms = createAlarms({ ...context, commands: this.commands });
    this.apply();
  }

  apply() {
    this.commands.apply(this.config.devices, this.settings);
    this.alarms.apply(this.config, this.settings);
    this.commit();
  }

  timer(onDue) {
    let handle: NodeJS.Timeout;
    const dispose = () => clearTimeout(handle);
    const set = (atMs) => {
      dispose();
      if (atMs < Infinity) handle = setTimeout(onDue, Math.max(1, atMs - this.monoMs));
    };
    return { set, dispose };
  }

  commit() {
    if (this.diskFull) return false;
    for (const [key, text] of this.pending.state) {
      if (text === undefined) this.disk.state.delete(key);
      else this.disk.state.set(key, text);
    }
    this.disk.events.push(...this.pending.events);
    this.pending = { state: new Map(), events: [] };
    return true;
  }

  reload(groups, settings = this.settings) {
    this.config = configOf(groups, this.deviceOptions);
    this.settings = settings;
    this.apply();
  }

  /** Lets time pass in steps, so that a timer sees the clock it was set for. */
  wait(ms, stepMs = 500) {
    for (let left = ms; left > 0; left -= stepMs) {
      const passed = Math.min(left, stepMs);
      this.monoMs += passed;
      this.wallMs += passed;
      vi.advanceTimersByTime(passed);
    }
  }

  /** `kill -9`, and a start after `downMs`. `reboot` gives what changes with a new boot. */
  crash(downMs = 0, reboot = {}) {
    vi.clearAllTimers();
    this.pending = { state: new Map(), events: [] };
    this.busHangs = false;
    this.wait(downMs, downMs);
    Object.assign(this, reboot);
    this.start();
  }

  stopAndStart(downMs = 0, reboot = {}) {
    this.alarms.stop();
    this.commit();
    this.crash(downMs, reboot);
  }

  /** The next poll of `main`. Values not given are 0, null is a timeout, and so is every value of `poll(null)`. */
  poll(given, { commit = true, quality = Quality.timeout } = {}) {
    const device = this.config.devices[0];
    this.wait(device.everyMs, Math.max(500, device.everyMs / 10));
    const raw = device.layout.points.map(({ name }) => (given === null ? null : given[name] === undefined ? 0 : given[name]));
    const qualities = raw.includes(null) ? Uint8Array.from(raw, (value) => (value === null ? quality : Quality.good)) : null;
    const values = raw.map((value) => value ?? (quality < Quality.timeout ? 9999 : Number.NaN));
    this.alarms.onPoll({ device, values, qualities, monoMs: this.monoMs, dueMs: this.monoMs });
    if (commit) this.commit();
  }

  /** Polls once for each value, and gives a letter for each: Trigger, Reset, Again, or a dot. */
  feed(variable, values) {
    const letters = values.map((value) => {
      const before = this.events('alarm').length;
      this.poll(value === null ? null : variable ? { [variable]: value } : value);
      const fired = this.events('alarm').slice(before);
      return fired.map(({ transition, repeat }) => (repeat ? 'A' : transition === 'trigger' ? 'T' : 'R')).join('') || '.';
    });
    return letters.join('');
  }

  events(kind) {
    return this.disk.events.filter((event) => event.kind === kind).map(({ body }) => body);
  }

  view(name = 'G') {
    return this.alarms.view().groups.find((group) => group.name === name);
  }

  written() {
    return this.writes.map(({ name }) => name);
  }

  async outcomes() {
    await new Promise((resolve) => setImmediate(resolve));
    this.commit();
    return this.events('command').map(({ name, outcome }) => `${name} ${outcome}`);
  }
}

export const times = (count, value) => Array(count).fill(value);
