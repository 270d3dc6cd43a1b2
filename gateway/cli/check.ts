import type { Command } from 'commander';
import { describePrediction, type Prediction, predictionWarningsOf } from '../../shared/budget/advice.ts';
import { InvalidFile } from '../../shared/config/yaml-file.ts';
import { examples, printResult } from '../../shared/process/command-line.ts';
import {
  coarseRuleWarnings,
  type DeviceRecording,
  recordingOf,
  recordingRows,
  recordingWarnings,
} from '../../shared/site/recording.ts';
import { formatTable } from '../../shared/text/table.ts';
import { predictData } from '../budget/predict.ts';
import { type Config, loadConfig } from '../config/load.ts';
import { describeOrigin, type OriginStatus, originStatus, originWarnings } from '../config/origin.ts';
import { type PredictedLoad, predictLoad } from '../poll/load.ts';
import { TIGHT_LOAD } from '../poll/site.ts';
import { checkedSunSpecFor } from '../sunspec/load.ts';
import { type CommonOptions, gatewayCommand } from './options.ts';

interface Checked {
  valid: true;
  file: string;
  configuration: OriginStatus;
  buses: PredictedLoad[];
  recording?: DeviceRecording[];
  data: Prediction;
  warnings: string[];
}

function warningsFor({ devices, rules, origin }: Config, loads: PredictedLoad[]): string[] {
  const warnings = devices.length === 0 ? ['There are no devices yet. `holdfast scan` finds them.'] : [];
  warnings.push(...originWarnings(origin).map(({ code, message, remedy }) => `${code}: ${message}. ${remedy}`));
  for (const { bus, load } of loads) {
    if (load === null || load <= TIGHT_LOAD) continue;
    const effect =
      load > 1 ? `cannot keep up and will skip about ${Math.round(100 - 100 / load)}% of its polls` : 'has little time to spare';
    warnings.push(`Bus ${bus} ${effect}. Poll less often, raise the baud rate or split the bus.`);
  }
  for (const { name, layout, points } of devices) {
    if (layout.ctRatio !== null || !points.some((point) => point.ct)) continue;
    warnings.push(`CT_CONFIG_MISS: ${name} needs a ct_ratio, here or in the cloud. Until then its CT values are uncalibrated.`);
  }
  return [...warnings, ...devices.flatMap((device) => [...recordingWarnings(device), ...coarseRuleWarnings(device, rules)])];
}

function forPeople({ file, configuration, buses, recording, data, warnings }: Checked): string {
  const rows = buses.map(({ bus, devices, requests_per_second, load }) => [
    bus,
    devices,
    requests_per_second,
    load === null ? null : `${Math.round(100 * load)}%`,
  ]);
  const table = rows.length > 0 ? [formatTable([['BUS', 'DEVICES', 'REQUESTS/S', 'PREDICTED LOAD'], ...rows])] : [];
  const inForce = `In force, and checked below, is ${describeOrigin(configuration)}. \`holdfast config show\` prints it.`;
  const source = configuration.source === 'cloud' ? [inForce] : [];
  if (recording) table.push(formatTable(recordingRows(recording)));
  return [
    `${file} is valid.`,
    ...source,
    ...table,
    describePrediction(data),
    ...warnings.map((warning) => `Warning: ${warning}`),
  ].join('\n');
}

export function addCommand(program: Command): void {
  gatewayCommand(program, 'check', 'validate the configuration, listing all errors, and predict bus load and mobile data')
    .addHelpText('after', examples('holdfast check', 'holdfast check --config gateway.yaml --json'))
    .action(async (options: CommonOptions) => {
      try {
        const declared = loadConfig(options.config);
        const sunspec = await checkedSunSpecFor(declared);
        const config = sunspec?.withSavedPoints(declared) ?? declared;
        const pending = sunspec?.warningsOf(config).map(({ message, remedy }) => `${message}. ${remedy}`) ?? [];
        const buses = predictLoad(config);
        const recording = recordingOf(config.devices);
        const data = predictData(config);
        printResult<Checked>(
          options,
          {
            valid: true,
            file: options.config,
            configuration: originStatus(config.origin),
            buses,
            ...(recording.length > 0 && { recording }),
            data,
            warnings: [...warningsFor(config, buses), ...predictionWarningsOf(data), ...pending],
          },
          forPeople,
        );
      } catch (error) {
        if (options.json && error instanceof InvalidFile)
          printResult(options, { valid: false, problems: error.problems }, String);
        throw error;
      }
    });
}
