export const VARIABLES = [
  ...['VRMS_R', 'VRMS_S', 'VRMS_T', 'IRMS_R', 'IRMS_S', 'IRMS_T'],
  ...['P_TOTAL', 'Q_TOTAL', 'PF_TOTAL', 'FREQ', 'E_IMPORT', 'E_EXPORT'],
];
const [VOLTAGE, CURRENT, POWER, REACTIVE, POWER_FACTOR, FREQUENCY, IMPORTED, EXPORTED] = [0, 3, 6, 7, 8, 9, 10, 11] as const;
const WATT_MS_PER_KWH = 3.6e9;
const LOAD_CYCLE_MS = 300_000;

/** A feeder with a slowly swinging, slightly unbalanced load. Power follows from voltage and current, energy from power. */
export class Feeder {
  /** In the order of VARIABLES. */
  readonly values = new Float64Array(VARIABLES.length);
  /** NaN where a variable runs free. What depends on a fixed variable follows it. */
  readonly fixed = new Float64Array(VARIABLES.length).fill(Number.NaN);
  readonly #amperes: number[];
  readonly #cycleOffset: number;
  #importedKwh: number;
  #exportedKwh: number;
  #steppedMs: number | undefined;

  constructor(
    private readonly random: () => number,
    phases: number,
    ratedAmperes: number,
  ) {
    const load = ratedAmperes * (0.3 + 0.3 * random());
    this.#amperes = Array.from({ length: phases }, () => load * (0.9 + 0.2 * random()));
    this.#cycleOffset = 2 * Math.PI * random();
    this.#importedKwh = ratedAmperes * (20 + 100 * random());
    this.#exportedKwh = ratedAmperes * random();
  }

  step(nowMs: number): void {
    const swing = Math.sin((2 * Math.PI * nowMs) / LOAD_CYCLE_MS + this.#cycleOffset);
    let apparent = 0;
    for (let phase = 0; phase < this.#amperes.length; phase++) {
      const volts = this.#put(VOLTAGE + phase, 230.5 - 1.5 * swing + this.#noise(0.6));
      apparent += volts * this.#put(CURRENT + phase, (this.#amperes[phase] as number) * (1 + 0.25 * swing + this.#noise(0.02)));
    }
    const powerFactor = this.#put(POWER_FACTOR, 0.94 + 0.02 * swing + this.#noise(0.004));
    const watts = this.#put(POWER, apparent * powerFactor);
    this.#put(REACTIVE, apparent * Math.sqrt(Math.max(0, 1 - powerFactor ** 2)));
    this.#put(FREQUENCY, 50 + this.#noise(0.03));
    const kwh = (Math.abs(watts) * (nowMs - (this.#steppedMs ?? nowMs))) / WATT_MS_PER_KWH;
    this.#steppedMs = nowMs;
    if (watts >= 0) this.#importedKwh += kwh;
    else this.#exportedKwh += kwh;
    this.#put(IMPORTED, this.#importedKwh);
    this.#put(EXPORTED, this.#exportedKwh);
  }

  #noise(size: number): number {
    return size * (this.random() - this.random());
  }

  #put(variable: number, free: number): number {
    const fixed = this.fixed[variable] as number;
    this.values[variable] = Number.isNaN(fixed) ? free : fixed;
    return this.values[variable] as number;
  }
}
