import { spreadOf } from '../../rigs/statistics.ts';
import type { Cloud } from '../holdfast.ts';
import { millisecondsOf } from '../usage.ts';

const RUNS = 3;
const TOO_SLOW_TO_REPEAT_MS = 2000;

/** The median of a few runs. */
export async function usualMs(work: () => Promise<unknown>): Promise<number> {
  const samples: number[] = [];
  while (samples.length < RUNS && (samples[0] ?? 0) < TOO_SLOW_TO_REPEAT_MS) samples.push(await millisecondsOf(work));
  return spreadOf(samples).median;
}

export type Get = (path: string, status?: number) => Promise<Response>;

/** Reads the API as an administrator, and throws on any status but the one expected. */
export async function apiOf({ rig }: Cloud): Promise<Get> {
  const { token } = JSON.parse((await rig.cli('token', 'add', 'bench', '--role', 'admin', '--json')).stdout);
  return async (path, status = 200) => {
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch(`http://127.0.0.1:${rig.httpPort}/api/v1/${path}`, { headers });
    if (response.status !== status) throw new Error(`GET ${path} gave ${response.status}: ${await response.text()}`);
    return response;
  };
}

export function routeMs(get: Get, path: string, status?: number): Promise<number> {
  return usualMs(async () => (await get(path, status)).arrayBuffer());
}
