// The one way to write a register: for a rule, for the cloud, or for someone at the site.
import * as z from 'zod';
import type { CommandBody } from '../../shared/rules/events.ts';
import { commandOf, deviceNamed, NotDeclared, type Target } from '../../shared/site/lookup.ts';
import type { Device } from '../../shared/site/site.ts';
import { type CommandRequest, DEFAULT_COMMAND_POLICY, DEFAULT_SETTINGS, type Settings } from '../../shared/wire/settings.ts';
import type { WritePolicy } from '../poll/site.ts';
import { createCloudCommands } from './from-cloud.ts';
import { type CommandContext, createRunner, newIntent, type Runner } from './runner.ts';

export interface Commands extends Runner {
  apply(devices: Device[], settings: Settings): void;
  /** The timeout and retries that the cloud has set for its device, counted from now. */
  policyFor(target: Target): WritePolicy;
  /** The control socket's `command`. */
  runByHand(params: unknown): Promise<CommandBody>;
  onCloudRequest(request: CommandRequest): void;
  /** Takes no more requests, and resolves when the writes under way have had their results recorded. */
  stop(): Promise<unknown>;
}

const paramsSchema = z.object({ device: z.string(), name: z.string(), value: z.number().optional() });

export function createCommands(context: CommandContext): Commands {
  const runner = createRunner(context);
  let inForce = { devices: [] as Device[], settings: DEFAULT_SETTINGS };
  let stopped = false;
  let runCloudCommand: ReturnType<typeof createCloudCommands> | undefined;

  function policyFor({ device }: Target): WritePolicy {
    const policy = inForce.settings.command_policy.find((policy) => policy.device === device.id) ?? DEFAULT_COMMAND_POLICY;
    return { deadlineMs: context.now().monoMs + policy.timeoutMs, maxRetry: policy.maxRetry };
  }

  function targetOf({ device, name, value }: z.infer<typeof paramsSchema>): Target {
    try {
      return commandOf(deviceNamed(device, inForce.devices), name, value);
    } catch (error) {
      throw error instanceof NotDeclared ? new NotDeclared(`Nothing was written: ${error.message}`) : error;
    }
  }

  return {
    ...runner,
    policyFor,
    apply(devices, settings): void {
      inForce = { devices, settings };
    },
    runByHand(params): Promise<CommandBody> {
      const target = targetOf(paramsSchema.parse(params));
      if (stopped) throw new Error('Nothing was written: the daemon is stopping. Try again.');
      const intent = newIntent('cli', target);
      runner.intend(intent, target);
      // Nothing ever repeats a command given by hand, so a full disk is no reason to refuse it.
      context.journal.commit();
      return runner.write(intent, target, policyFor(target));
    },
    onCloudRequest(request): void {
      if (stopped) return;
      // Not sooner: a store that could not be opened at the start has been by now, and it says what has already run.
      runCloudCommand ??= createCloudCommands(context, runner);
      runCloudCommand(request, inForce.devices);
    },
    stop(): Promise<unknown> {
      stopped = true;
      return runner.settled();
    },
  };
}
