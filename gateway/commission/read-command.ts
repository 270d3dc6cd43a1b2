import type { ReadOptions } from '../../shared/diagnosis/options.ts';
import { quirksOf } from '../../shared/diagnosis/quirk-options.ts';
import { resultText } from '../../shared/diagnosis/terminal.ts';
import { formatTable } from '../../shared/text/table.ts';
import type { Config } from '../config/load.ts';
import { silenceAdvice } from '../modbus/diagnosis.ts';
import type { ReadResult } from './read.ts';
import { noteFrames, type Session } from './session.ts';

function forPeople({ device, values, warnings }: ReadResult): string {
  const rows = Object.entries(values).map(([name, { value, raw_value, unit, quality, state, text, resolution }]) => {
    const notes = [
      raw_value !== null && raw_value !== value && `the meter says ${raw_value}`,
      resolution && `recorded in steps of ${resolution}`,
    ];
    const note = notes.filter(Boolean).join(', ');
    return [name, text ?? (state ? `${state} (${value})` : value), unit === '1' ? '' : unit, quality, note];
  });
  const advice = warnings.map((warning) => `${warning}: give ${device} a ct_ratio, in the configuration or in the cloud.`);
  return [formatTable([['VARIABLE', 'VALUE', 'UNIT', 'QUALITY'], ...rows]), ...advice].join('\n');
}

/** Returns the exit status. */
export async function runRead(session: Session, config: Config, device: string, options: ReadOptions): Promise<number> {
  const params = { device, trace: options.trace, quirks: quirksOf(options) };
  const result = await session.ask<ReadResult>(config, 'read', params, noteFrames(session));
  session.print(resultText(options, result, forPeople));
  const values = Object.values(result.values);
  const silent = values.every(({ quality }) => quality === 'timeout');
  const bus = config.buses.find(({ name }) => name === config.devices.find(({ id }) => id === result.id)?.bus);
  const advice = silent && bus ? `. ${silenceAdvice(bus.transport)} \`holdfast scan\` finds the units that answer.` : '';
  // A daemon that is older than this command sends none.
  for (const note of result.tolerated ?? []) session.note(`${result.device}: ${note}`);
  if (result.error) session.note(`${result.device}: ${result.error}${advice}`);
  return result.error && values.every(({ raw_value, text }) => raw_value === null && text === undefined) ? 1 : 0;
}
