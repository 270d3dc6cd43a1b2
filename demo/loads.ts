// What the simulated devices measure. The history and the live meters draw on the same loads, so one runs into the other.
import { Feeder, VARIABLES } from '../gateway/simulate/electrical.ts';
import { seededRandom } from '../gateway/simulate/random.ts';

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

export interface Load {
  /** Values by variable, in their units and before any CT ratio. Times must not go back. */
  at(ms: number): Record<string, number>;
  /** What the surroundings do to it. */
  conditions: { overvoltage: boolean; running: boolean };
}

const SURGE_VOLTS = 268;
const PHASES = ['R', 'S', 'T'];

/** From about 0.3 at night to 1 in the local afternoon, with no two days alike. */
function demandAt(ms: number): number {
  const hour = (ms / HOUR_MS - new Date(ms).getTimezoneOffset() / 60) % 24;
  const daytime = Math.exp(-(((hour - 13.5) / 5) ** 2));
  const weather = 1 + 0.22 * Math.sin(ms / (0.7 * DAY_MS));
  return (0.33 + 0.6 * daytime) * weather + 0.03 * Math.sin(ms / 1_100_000) + 0.015 * Math.sin(ms / 47_000);
}

export function electricalLoad(seed: number, phases: number, ratedAmperes: number): Load {
  const random = seededRandom(seed);
  const feeder = new Feeder(random, phases, ratedAmperes);
  const conditions = { overvoltage: false, running: true };
  return {
    conditions,
    at(ms) {
      const demand = demandAt(ms + seed * 20 * MINUTE_MS);
      for (const [index, phase] of PHASES.slice(0, phases).entries()) {
        const volts = conditions.overvoltage ? SURGE_VOLTS : 233.5 - 5 * demand + 0.7 * Math.sin(ms / 71_000 + index);
        feeder.fixed[VARIABLES.indexOf(`VRMS_${phase}`)] = volts + 0.5 * (random() - random());
        feeder.fixed[VARIABLES.indexOf(`IRMS_${phase}`)] = ratedAmperes * demand * (0.7 + 0.03 * index + 0.012 * random());
      }
      feeder.step(ms);
      return Object.fromEntries(VARIABLES.map((name, index) => [name, feeder.values[index] as number]));
    },
  };
}

export function pumpLoad(seed: number): Load {
  const random = seededRandom(seed);
  const conditions = { overvoltage: false, running: true };
  return {
    conditions,
    at(ms) {
      const demand = demandAt(ms);
      return conditions.running
        ? { pressure: 5.4 - 1.1 * demand + 0.04 * random(), flow: 120 * demand + random(), running: 1 }
        : { pressure: 0.9 + 0.02 * random(), flow: 0, running: 0 };
    },
  };
}
