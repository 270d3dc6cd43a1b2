import { basename } from 'node:path';
import * as z from 'zod';
import { readFields } from '../config/fields.ts';
import { InvalidFile, type YamlFile, type YamlPath } from '../config/yaml-file.ts';
import { UsageError } from '../errors.ts';
import { deviceIdSchema } from '../ids.ts';
import { addUnitQuirks } from '../modbus/quirks.ts';
import { everySchema } from '../profiles/point.ts';
import {
  checkPointSizes,
  type MeterKeys,
  meterKeys,
  type Point,
  type ReadLimits,
  readLimitsOf,
  readPoints,
  unitSchema,
  withSentinels,
} from '../profiles/points.ts';
import type { Profile } from '../profiles/profile.ts';
import { checkResolution, type ResolutionSources } from '../profiles/resolution.ts';
import { type Layout, LEAST_POLLS_PER_RECORD, MAX_POINTS, ratioSchema } from '../records/layout.ts';
import { formatDuration } from '../text/units.ts';
import { type Bus, DEFAULT_TIMEOUT_MS, readBuses } from './buses.ts';
import { readCommands, type WriteCommand } from './commands.ts';
import { checkQuirks } from './device-quirks.ts';
import type { SiteFiles } from './files.ts';
import { type SlowGroup, withLayouts } from './layouts.ts';

export type { Bus, WriteCommand };

export interface Device {
  name: string;
  id: string;
  bus: string;
  unit: number;
  /** How often it is polled. `layout.everyMs` is how often it is recorded. */
  everyMs: number;
  /** Its `record_every`. */
  recordEveryMs?: number;
  givenResolution?: ResolutionSources;
  /** The step asked for each variable that is rounded, in the unit shown. */
  resolutions?: Map<string, number>;
  /** Of the points that every poll reads, before any rounding. */
  layout: Layout;
  slow: SlowGroup[];
  commands: Map<string, WriteCommand>;
  /** All of them, slow ones and text included. */
  points: Point[];
  limits: ReadLimits;
  timeoutMs: number;
  pauseMs: number;
  /** Its points are found by asking it. Until gateway/sunspec has added them, it has only those of the file. */
  isSunSpec?: true;
}

export interface SiteConfig {
  buses: Bus[];
  devices: Device[];
}

const MAX_DEVICES = 10_000;
/** In place of a profile's name. */
export const SUNSPEC = 'sunspec';

const deviceKeys = {
  name: deviceIdSchema,
  id: deviceIdSchema.optional(),
  bus: z.string(),
  unit: unitSchema,
  every: everySchema.prefault('1s'),
  record_every: everySchema.optional(),
  profile: z.string().min(1).optional(),
  points: z.unknown(),
  commands: z.unknown(),
  ct_ratio: z.number('must be a number: 200 for a 1000/5 A transformer').pipe(ratioSchema).optional(),
  vt_ratio: ratioSchema.optional(),
  description: z.string().optional(),
  ...meterKeys,
};
type DeviceFields = Partial<z.infer<z.ZodObject<typeof deviceKeys>>>;

interface SiteContext {
  file: YamlFile;
  gatewayId: string;
  buses: Map<string, Bus | undefined>;
  profileAt(path: YamlPath, reference: string): Profile | undefined;
}

/** Loads each profile once, so that its problems are listed once however many devices use it. */
function profileLoader(file: YamlFile, files: SiteFiles): SiteContext['profileAt'] {
  const loaded = new Map<string, Profile | undefined>();
  return (path, reference) => {
    try {
      if (!loaded.has(reference)) loaded.set(reference, files.profile(reference));
    } catch (error) {
      if (error instanceof InvalidFile) {
        file.problems.push(...error.problems);
        loaded.set(reference, undefined);
      } else if (error instanceof UsageError) file.report(path, error.message);
      else throw error;
    }
    return loaded.get(reference);
  };
}

function checkAddress({ file, buses }: SiteContext, path: YamlPath, { bus, unit }: DeviceFields): void {
  if (bus === undefined) return;
  if (!buses.has(bus)) {
    file.report(
      [...path, 'bus'],
      `no bus is named "${bus}"${buses.size > 0 ? `; there is ${[...buses.keys()].join(', ')}` : ''}`,
    );
  }
  const kind = buses.get(bus)?.transport.kind;
  if (unit === 0 && kind && kind !== 'tcp')
    file.report([...path, 'unit'], 'on RTU, 0 is the broadcast address, which no unit answers');
}

function checkPoints(file: YamlFile, path: YamlPath, given: DeviceFields, points: Point[], limits: ReadLimits): void {
  if (points.length > MAX_POINTS) file.report([...path, 'points'], `more than ${MAX_POINTS} points, with those of the profile`);
  if (given.profile !== SUNSPEC && points.every(({ isText }) => isText))
    file.report([...path, 'points'], 'needs a point that is a number, beside its text');
  checkPointSizes(file, [...path, 'points'], points, limits);
  for (const kind of ['ct', 'vt'] as const) {
    if (given[`${kind}_ratio`] === undefined || points.some((point) => point[kind])) continue;
    const advice = given.profile
      ? 'This meter applies the ratio itself: set it in the meter.'
      : `Mark the points with "${kind}: true".`;
    file.report([...path, `${kind}_ratio`], `would apply to no point. ${advice}`);
  }
}

/** A profile cannot know its device's period, so only the device's own points are held to it. */
function checkPeriods(file: YamlFile, path: YamlPath, own: Point[], everyMs: number): void {
  for (const [index, point] of own.entries()) {
    const at = [...path, 'points', index, 'every'];
    if (file.valueAt(at) !== undefined && (point.everyMs ?? everyMs) < everyMs)
      file.report(
        at,
        `is shorter than its device's, ${formatDuration(everyMs)}. Give the device this period, and the other points theirs`,
      );
  }
}

function checkRecordEvery(file: YamlFile, path: YamlPath, { every, record_every }: DeviceFields): void {
  if (every === undefined || record_every === undefined || record_every === every) return;
  if (record_every < LEAST_POLLS_PER_RECORD * every)
    file.report([...path, 'record_every'], `must be at least twice the ${formatDuration(every)} between polls, which is "every"`);
}

/** Undefined for a device that has no `resolution` anywhere, whose polls then skip the rounding. */
function resolutionSources(
  given: DeviceFields,
  ofProfile: MeterKeys = {},
  points: Point[],
  own: Point[],
): ResolutionSources | undefined {
  const withOwnKey = points.filter(({ givenResolution }) => givenResolution !== undefined);
  if (!given.resolution && !ofProfile.resolution && withOwnKey.length === 0) return undefined;
  const profilePoints = new Set(withOwnKey.flatMap((point) => (own.some(({ name }) => name === point.name) ? [] : point.name)));
  return { device: given.resolution, profile: ofProfile.resolution, profilePoints };
}

function readDevice(context: SiteContext, path: YamlPath): Device | undefined {
  const { file, gatewayId, buses, profileAt } = context;
  const given = readFields(file, path, deviceKeys);
  if (!given) return undefined;
  checkAddress(context, path, given);
  const commands = readCommands(file, [...path, 'commands']);
  const own = readPoints(file, [...path, 'points']);
  const isSunSpec = given.profile === SUNSPEC;
  const profile: Pick<Profile, 'name' | 'points' | 'meter'> | undefined = isSunSpec
    ? { name: SUNSPEC, points: [], meter: {} }
    : given.profile
      ? profileAt([...path, 'profile'], given.profile)
      : undefined;
  if (!own || (!profile && file.valueAt([...path, 'profile']) !== undefined)) return undefined;
  if (!profile && own.length === 0) {
    file.report(path, 'needs a profile or points. `holdfast profiles` lists the built-in profiles.');
    return undefined;
  }

  // A point of the device's own replaces the profile's point of the same name.
  const byName = new Map([...(profile?.points ?? []), ...own].map((point) => [point.name, point]));
  const meter = { ...profile?.meter, ...given };
  const points = withSentinels([...byName.values()], meter.not_available);
  const limits = readLimitsOf(meter);
  checkPoints(file, path, given, points, limits);
  checkResolution(file, path, given.resolution, points, isSunSpec);
  checkRecordEvery(file, path, given);
  const givenResolution = resolutionSources(given, profile?.meter, points, own);
  const { name, bus = '', unit = 1, every: everyMs = 1000 } = given;
  // An `every` that is faulty has been reported, and must not make its points look wrong too.
  if (given.every !== undefined) checkPeriods(file, path, own, given.every);
  if (name === undefined || !commands) return undefined;

  const id = given.id ?? `${gatewayId}.${name}`;
  if (!deviceIdSchema.safeParse(id).success)
    file.report([...path, 'name'], `makes the id "${id}", over 64 characters; set an id`);
  const hasCtRatio = file.valueAt([...path, 'ct_ratio']) !== undefined;
  const layout: Layout = {
    device: id,
    name,
    profile: profile
      ? basename(profile.name)
          .replace(/\p{Cc}/gu, '')
          .slice(0, 128)
      : null,
    everyMs,
    // A faulty ratio already fails the file. It must not also make each rule on a CT point look wrong.
    ctRatio: given.ct_ratio ?? (hasCtRatio ? 1 : null),
    vtRatio: given.vt_ratio ?? 1,
    points: [],
  };
  const { timeoutMs = DEFAULT_TIMEOUT_MS, pauseMs = 0, transport } = buses.get(bus) ?? {};
  if (transport) addUnitQuirks(transport, unit, meter);
  return withLayouts({
    ...{ name, id, bus, unit, everyMs, layout, slow: [], commands, points, limits },
    ...(isSunSpec && { isSunSpec }),
    ...(given.record_every && { recordEveryMs: given.record_every }),
    ...(givenResolution && { givenResolution }),
    timeoutMs: given.timeout ?? Math.max(timeoutMs, profile?.meter.timeout ?? 0),
    pauseMs: given.pause ?? Math.max(pauseMs, profile?.meter.pause ?? 0),
  });
}

/** Reads `buses` and `devices`. Problems are noted in `file`. */
export function readSite(file: YamlFile, gatewayId: string, files: SiteFiles): SiteConfig {
  const buses = readBuses(file, files);
  const context = { file, gatewayId, buses, profileAt: profileLoader(file, files) };
  const declared = file.parse(['devices'], z.array(z.unknown(), 'must be a list of devices').max(MAX_DEVICES).nullish()) ?? [];
  const devices: Device[] = [];
  const names = new Set<unknown>();
  const ids = new Set<string>();
  const replying = new Map<string, Device>();
  for (let index = 0; index < declared.length; index++) {
    const path = ['devices', index];
    const device = readDevice(context, path);
    const transport = device && buses.get(device.bus)?.transport;
    if (transport) checkQuirks(file, path, device, transport, replying);
    const name = file.valueAt([...path, 'name']);
    if (name !== undefined && names.has(name)) file.report([...path, 'name'], `another device is already named "${name}"`);
    else if (device && ids.has(device.id)) file.report([...path, 'id'], `another device already has the id "${device.id}"`);
    else if (device) devices.push(device);
    names.add(name);
    if (device) ids.add(device.id);
  }
  return { buses: [...buses.values()].filter((bus) => bus !== undefined), devices };
}
