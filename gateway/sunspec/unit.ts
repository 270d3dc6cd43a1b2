// One SunSpec device: its map, and when that must be checked by walking the unit again.
import { isDeepStrictEqual } from 'node:util';
import { type Reply, unitAnswered } from '../../shared/modbus/request.ts';
import type { Point } from '../../shared/profiles/points.ts';
import { pointsOf } from '../../shared/site/sunspec/model-points.ts';
import { MODELS } from '../../shared/site/sunspec/models.ts';
import { NEVER } from '../clock/timers.ts';
import { type Ask, BASES, NO_MARKER } from './chain.ts';
import { addVariables, type KnownModel, mapAfter, type UnitMap } from './map.ts';
import type { ReadLimit } from './read-model.ts';
import { isSurvey, surveyUnit } from './survey.ts';

const WALK_EVERY_MS = { noMeasurements: 10_000, modelMissing: 60_000, complete: 3_600_000 };
/** No night is this long, so the model has been taken away. */
const FORGET_MISSING_AFTER_MS = 7 * 86_400_000;
/** A silent unit is asked at the other two addresses only now and then, as each costs a timeout. */
const SILENCES_PER_SEARCH = 10;

export function isMeasured({ id, isMissing }: KnownModel): boolean {
  return !isMissing && !MODELS.get(id)?.isSlow;
}

export class SunSpecUnit {
  readonly limit: ReadLimit = { maxRegisters: 0 };
  /** Why the last walk failed. Nothing is read until one succeeds. */
  #fault: Reply | null = null;
  #walkedAtMs = -NEVER;
  #silences = 0;
  #missingSinceMs = NEVER;

  constructor(
    /** Replaced, never changed. Null until the unit has been walked once. */
    public map: UnitMap | null,
    private readonly onChange: (map: UnitMap) => void,
  ) {}

  points(): Point[] {
    return (this.map?.models ?? []).flatMap((model) =>
      pointsOf(model, model.prefix).filter(({ name }) => model.variables.includes(name)),
    );
  }

  /** The unit may have been changed or replaced, so it is walked before anything more is read. */
  doubt(): void {
    this.#walkedAtMs = -NEVER;
  }

  /** Walks the unit if that is due. Returns why the map cannot be trusted, or null. */
  async verify(ask: Ask, maxRegisters: number, nowMs: number): Promise<Reply | null> {
    if (nowMs - this.#walkedAtMs < this.#walkEveryMs()) return this.#fault;
    const known = (this.#silences + 1) % SILENCES_PER_SEARCH > 0 ? this.map?.base : undefined;
    this.limit.maxRegisters = maxRegisters;
    let result = known === undefined ? NO_MARKER : await surveyUnit(ask, [known], this.limit);
    if (result === NO_MARKER) result = await surveyUnit(ask, BASES, this.limit);
    if (isSurvey(result)) {
      this.#fault = null;
      this.#silences = 0;
      this.#walkedAtMs = nowMs;
      this.#adopt(this.#withoutLongMissing(mapAfter(result, this.map), nowMs));
      return null;
    }
    // A unit that is there but has no map is not asked at every poll. A silent one is, as far as the bus's backoff lets it.
    const isThere = result === NO_MARKER || unitAnswered(result);
    this.#silences = isThere ? 0 : this.#silences + 1;
    this.#walkedAtMs = isThere ? nowMs : -NEVER;
    this.#fault = result;
    return result;
  }

  /** The model has shown these points for the first time. */
  gain(model: KnownModel, names: string[]): void {
    const map = structuredClone(this.map as UnitMap);
    const copy = map.models.find(({ address, isMissing }) => address === model.address && !isMissing);
    if (copy && addVariables(map, copy, names)) this.#adopt(map);
  }

  #walkEveryMs(): number {
    const models = this.map?.models ?? [];
    if (this.#fault || !models.some(isMeasured)) return WALK_EVERY_MS.noMeasurements;
    return models.some(({ isMissing }) => isMissing) ? WALK_EVERY_MS.modelMissing : WALK_EVERY_MS.complete;
  }

  #withoutLongMissing(map: UnitMap, nowMs: number): UnitMap {
    const models = map.models.filter(({ isMissing }) => !isMissing);
    const isShort = models.length < map.models.length && models.some(isMeasured);
    const missingCount = (known: UnitMap | null): number => known?.models.filter(({ isMissing }) => isMissing).length ?? 0;
    // Each model that goes missing starts the wait anew.
    if (!isShort || missingCount(map) > missingCount(this.map)) this.#missingSinceMs = NEVER;
    if (isShort) this.#missingSinceMs = Math.min(this.#missingSinceMs, nowMs);
    return nowMs - this.#missingSinceMs > FORGET_MISSING_AFTER_MS ? { ...map, models } : map;
  }

  #adopt(map: UnitMap): void {
    const before = this.map;
    const comparable = (known: UnitMap | null): unknown =>
      known && { ...known, models: known.models.map((model) => ({ ...model, variables: new Set(model.variables) })) };
    if (isDeepStrictEqual(comparable(map), comparable(before))) return;
    this.map = map;
    this.onChange(map);
  }
}
