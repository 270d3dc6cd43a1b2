import { type Prediction, predictionOf } from '../../shared/budget/advice.ts';
import type { Config } from '../config/load.ts';

/** For `holdfast check`. A site that is not enrolled yet is taken to use TLS and the defaults. */
export function predictData({ id, cloud, outbox, devices }: Config): Prediction {
  const isTls = !cloud?.url.startsWith('mqtt:');
  const traffic = { gateway: id, isTls, devices, commitEveryMs: outbox.commitEveryMs, sendEveryMs: cloud?.sendEveryMs ?? null };
  return predictionOf(traffic, cloud?.budget?.bytes ?? null);
}
