import { messageOf } from '../../shared/errors.ts';
import { type Config, loadConfig } from '../config/load.ts';
import { checkedSunSpecFor } from '../sunspec/load.ts';

/** Why the daemon could not start from its file as it is now, or null. */
export async function startProblem({ path }: Config): Promise<string | null> {
  try {
    await checkedSunSpecFor(loadConfig(path));
    return null;
  } catch (error) {
    return messageOf(error);
  }
}
