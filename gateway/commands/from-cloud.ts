// Commands that the cloud asks for. It repeats a request until it has a result, and none may run twice or late.
import { fitText } from '../../shared/rules/events.ts';
import { commandOf, NotDeclared, ValueRefused } from '../../shared/site/lookup.ts';
import type { Device } from '../../shared/site/site.ts';
import type { CommandRequest } from '../../shared/wire/settings.ts';
import type { CommandContext, Intent, Runner } from './runner.ts';

const SEEN_PREFIX = 'command/seen/';
const FORGOTTEN_KEY = 'command/forgotten-through';
export const MAX_REMEMBERED_COMMANDS = 1000;

export function createCloudCommands(
  context: CommandContext,
  runner: Runner,
): (request: CommandRequest, devices: Device[]) => void {
  const { journal, log } = context;
  /** The expiry of each request that has been answered or begun. */
  const seen = journal.loadState(SEEN_PREFIX) as Map<string, number>;
  let forgottenThroughMs =
    (journal.loadState(FORGOTTEN_KEY).get(FORGOTTEN_KEY) as number | undefined) ?? Number.NEGATIVE_INFINITY;

  /** Only an expired request is forgotten, and its expiry then stands in for it, whatever the cloud's clock does later. */
  function makeRoom(cloudMs: number): boolean {
    if (seen.size < MAX_REMEMBERED_COMMANDS) return true;
    const [key, expiresAtMs] = [...seen].reduce((oldest, entry) => (entry[1] < oldest[1] ? entry : oldest));
    if (expiresAtMs > cloudMs) return false;
    seen.delete(key);
    forgottenThroughMs = Math.max(forgottenThroughMs, expiresAtMs);
    journal.saveState(key, undefined);
    journal.saveState(FORGOTTEN_KEY, forgottenThroughMs);
    return true;
  }

  function answer(request: CommandRequest, devices: Device[], cloudMs: number, mayBeForgotten: boolean): void {
    const { id, value, unit } = request;
    let intent: Intent = { id, source: 'cloud', device: request.device, name: fitText(request.name), value, unit, alarm: null };
    const decline = (outcome: 'unknown' | 'expired' | 'refused', detail: string): void => {
      runner.finish(intent, { outcome, detail });
      journal.commit();
    };
    try {
      if (mayBeForgotten) decline('unknown', 'not run now, and too old for the gateway to remember whether it ran before');
      else if (cloudMs >= request.expiresAtMs) decline('expired', 'it expired before it reached the gateway');
      else {
        const device = devices.find(({ id }) => id === request.device);
        if (!device) throw new NotDeclared(`this gateway has no device ${request.device}`);
        const target = commandOf(device, request.name, value);
        // The file may have been edited since the cloud last heard of it.
        if (target.given?.unit !== unit)
          throw new ValueRefused(`${target.name} takes its value in "${target.given?.unit}", not "${unit}"`);
        intent = { ...intent, ...target.given };
        const deadlineMs = context.now().monoMs + Math.min(request.timeoutMs, request.expiresAtMs - cloudMs);
        runner.intend(intent, target);
        if (journal.commit()) void runner.write(intent, target, { deadlineMs, maxRetry: request.maxRetry });
        else decline('refused', 'the gateway cannot write to its disk, so it could not promise to run this only once');
      }
    } catch (error) {
      if (!(error instanceof NotDeclared)) throw error;
      decline('refused', error.message);
    }
  }

  return (request, devices) => {
    const key = SEEN_PREFIX + request.id;
    const cloudMs = context.latestCloudTimeMs();
    // The gateway's own date proves nothing. Without the cloud's, wait for the request to come again.
    if (seen.has(key) || cloudMs === null) return;
    const mayBeForgotten = request.expiresAtMs <= forgottenThroughMs;
    if (!makeRoom(cloudMs)) {
      log.warn(`Command ${request.id} must wait: ${MAX_REMEMBERED_COMMANDS} earlier commands from the cloud have yet to expire`);
      return;
    }
    seen.set(key, request.expiresAtMs);
    journal.saveState(key, request.expiresAtMs);
    answer(request, devices, cloudMs, mayBeForgotten);
  };
}
