// What each request from the cloud does. It prints what the command of that name prints at the gateway.
import type { Operation, Parsed } from '../../../shared/diagnosis/operations.ts';
import type { ProbeOptions, ScanOptions, TraceOptions } from '../../../shared/diagnosis/options.ts';
import { isEmpty } from '../../../shared/diagnosis/proposal.ts';
import { quirksOf } from '../../../shared/diagnosis/quirk-options.ts';
import { resultText } from '../../../shared/diagnosis/terminal.ts';
import { deviceNamed } from '../../../shared/site/lookup.ts';
import { askSite, type SiteUpdate } from '../../commission/ask-site.ts';
import type { SiteCall } from '../../commission/bus-access.ts';
import { configuredBus } from '../../commission/choose-bus.ts';
import { runProbe } from '../../commission/probe-command.ts';
import { runRead } from '../../commission/read-command.ts';
import { runScan } from '../../commission/scan-command.ts';
import { entriesOf } from '../../commission/scan-outcome.ts';
import { propose } from '../../commission/scan-proposal.ts';
import { commented, findings as scanFindings } from '../../commission/scan-report.ts';
import { printFrames, type Session } from '../../commission/session.ts';
import type { Config } from '../../config/load.ts';
import { packBundle } from '../../doctor/bundle.ts';
import { checkCloudInUse } from '../../doctor/cloud.ts';
import { examine } from '../../doctor/examine.ts';
import { type Finding, formatFindings, isHealthy, problem } from '../../doctor/finding.ts';
import { canRestart } from '../../platform/restart.ts';
import { readSavedLog } from '../../platform/saved-log.ts';
import { formatStatus } from '../../status/format.ts';
import type { RemoteHost } from '../host.ts';
import { startProblem } from '../start-problem.ts';
import { betweenPolls } from './between-polls.ts';
import { allowedBus, checkWaits } from './limits.ts';
import type { Reporter } from './reporter.ts';

interface Context {
  host: RemoteHost;
  session: Session;
  reporter: Reporter;
}

const PERIOD_ON_A_BUDGET_MS = 60_000;
const THIS_RUN = '-- This run. Lines above were saved as earlier runs ended; a kill or a power cut saves none. --';

function sessionOf(host: RemoteHost, { print, note, progress }: Reporter, signal: AbortSignal): Session {
  const share = betweenPolls(host.timers, host.config, signal);
  return {
    ...{ print, note, progress, signal },
    async ask<Result>(...[site, method, params, onUpdate]: Parameters<Session['ask']>): Promise<Result> {
      if (site.dataDir === null) return askSite(site, method, params, onUpdate, signal);
      const call: SiteCall = { progress: (update) => onUpdate?.(update as SiteUpdate), signal, share };
      return (await host.handlers[method]?.(params, call)) as Result;
    },
  };
}

function recentLog(host: RemoteHost): string[] {
  const saved = readSavedLog(host.config().dataDir);
  return [...saved, ...(saved.length > 0 ? [THIS_RUN] : []), ...(host.log.recent ?? [])];
}

async function doctor({ host, session }: Context, { options }: Parsed): Promise<Finding[]> {
  const fault = await startProblem(host.config());
  const remedy = 'The running configuration stays in force, but the daemon could not start again. Mend the file.';
  const findings = (await examine(host.config(), host.status(), session.ask, checkCloudInUse)).map((finding) =>
    fault !== null && finding.check === 'configuration' ? problem(finding.check, fault, remedy) : finding,
  );
  session.print(resultText(options, { healthy: isHealthy(findings), findings, bundle: null }, () => formatFindings(findings)));
  return findings;
}

/** One click must not multiply a site's mobile data, so a new device is polled no faster than the site records its others. */
function usualPeriodMs({ devices, cloud }: Config): number {
  if (devices.length > 0) return Math.min(...devices.map(({ layout }) => layout.everyMs));
  return cloud?.budget ? PERIOD_ON_A_BUDGET_MS : 0;
}

function scan({ host, session, reporter }: Context, { options }: Parsed<ScanOptions>): Promise<number> {
  const chosen = allowedBus(host.config(), options);
  return runScan(session, chosen, options, {
    stopsWith: 'Cancelling',
    conclude(result) {
      const proposal = propose(result, chosen.bus, host.config(), quirksOf(options), usualPeriodMs(host.config()));
      const { notes, ...additions } = proposal;
      if (!isEmpty(proposal)) reporter.additions = additions;
      const entries = isEmpty(proposal) ? [] : ['These can be added to the configuration:', ...entriesOf(proposal)];
      return { added: [], configuration: commented([...scanFindings(result, chosen.bus), ...notes, ...entries]).join('\n') };
    },
  });
}

/** Each returns its exit status. */
const RUNNERS: { [Name in Operation]: (context: Context, request: Parsed<never>) => Promise<number> } = {
  async status({ host, session }, { options }: Parsed) {
    session.print(resultText(options, host.status(), formatStatus));
    return 0;
  },
  doctor: async (context, request) => (isHealthy(await doctor(context, request)) ? 0 : 1),
  async bundle(context, request) {
    const { host, reporter } = context;
    const findings = await doctor(context, request);
    const journal = `${recentLog(host).join('\n')}\n`;
    reporter.attach(await packBundle({ findings, config: host.config(), status: host.status(), journal }));
    return isHealthy(findings) ? 0 : 1;
  },
  read({ host, session }, { operands: [device = ''], options }) {
    const config = host.config();
    checkWaits(config, configuredBus(config, deviceNamed(device, config.devices).bus), options);
    return runRead(session, config, device, options);
  },
  scan,
  async probe({ host, session }, { options }: Parsed<ProbeOptions>) {
    await runProbe(session, allowedBus(host.config(), options), options);
    return 0;
  },
  async trace({ host, session }, { operands: [bus], options }: Parsed<TraceOptions>) {
    const params = { bus: configuredBus(host.config(), bus).name, frames: options.frames };
    const progress = printFrames(session, options.json) as SiteCall['progress'];
    await host.handlers.trace?.(params, { progress, signal: session.signal });
    return 0;
  },
  async logs({ host, session }, { options }: Parsed<{ lines: number; json?: boolean }>) {
    session.print(resultText(options, { lines: recentLog(host).slice(-options.lines) }, ({ lines }) => lines.join('\n')));
    return 0;
  },
  async restart({ host, session }, { options }: Parsed) {
    if (!canRestart()) throw new Error('This daemon was not started by `holdfast run`, and cannot restart itself.');
    const fault = await startProblem(host.config());
    if (fault) throw new Error(`Not restarting, since the daemon could not start again from its file:\n${fault}`);
    const { id, epoch } = host.status();
    session.print(resultText(options, { id, ended_epoch: epoch }, () => `Gateway ${id} ends epoch ${epoch}, and restarts.`));
    return 0;
  },
};

export function runOperation(host: RemoteHost, request: Parsed, reporter: Reporter, signal: AbortSignal): Promise<number> {
  return RUNNERS[request.operation]({ host, reporter, session: sessionOf(host, reporter, signal) }, request as Parsed<never>);
}
