// A scan's result for people. It is all YAML comments, or else configuration that can safely be appended to the file.

import type { Transport } from '../../shared/modbus/transport.ts';
import type { Bus } from '../../shared/site/site.ts';
import { formatTable } from '../../shared/text/table.ts';
import { silenceAdvice } from '../modbus/diagnosis.ts';
import { type Proposal, settingsText } from './scan-proposal.ts';
import type { FoundUnit, ScanResult } from './scan-result.ts';

export function describeUnit(found: FoundUnit): string {
  const { unit, settings, profiles, basis, model } = found;
  const what = basis ? `${profiles.join(' or ')}, by its ${basis}${model ? ` (${model})` : ''}` : 'no built-in profile fits';
  return `Unit ${unit}${settings ? ` at ${settingsText(found)}` : ''}: ${what}.`;
}

function table(found: FoundUnit[]): string[] {
  const rows = found
    .toSorted((a, b) => a.unit - b.unit)
    .map((unit) => [
      unit.unit,
      settingsText(unit) || null,
      unit.profiles.join(' or ') || 'unknown',
      unit.basis,
      unit.volts && `${unit.volts.toFixed(1)} V`,
      unit.pause_ms > 0 ? `${unit.pause_ms}ms` : null,
    ]);
  return formatTable([['UNIT', 'LINE', 'PROFILE', 'KNOWN BY', 'VOLTAGE', 'NEEDS PAUSE'], ...rows]).split('\n');
}

function faults({ found, garbled, diagnoses }: ScanResult, { kind }: Transport): string[] {
  // A device that ignores the unit id may still put its own in the reply.
  const own = diagnoses.filter(({ setting }) => !found.some(({ unit }) => unit === setting?.reply_unit));
  const lines = own
    .filter(({ field }, index) => own.findIndex((other) => other.field === field) === index)
    .map(({ unit, field, message, setting }) => {
      if (field === 'connection') return `Unit ${unit}: ${message}.`;
      const others = own.filter((other) => other.field === field).length - 1;
      const options = Object.entries(setting ?? {}).map(([key, value]) => `--${key.replaceAll('_', '-')} ${value}`);
      const again = setting ? ` To do so, scan again with --units ${unit} ${options.join(' ')}.` : '';
      return `Unit ${unit} answers, but ${message}.${again}${others > 0 ? ` The ${field} was wrong for ${others} more ids.` : ''}`;
    });
  const unexplained = garbled.filter((unit) => !diagnoses.some((other) => other.unit === unit && other.field !== 'connection'));
  const cause = kind === 'tcp' ? '--trace shows them' : 'two meters may share a unit id, or the parity is wrong';
  return unexplained.length > 0 ? [...lines, `Damaged replies for unit ${unexplained.join(', ')}: ${cause}.`] : lines;
}

function silence({ stray_bytes }: ScanResult, transport: Transport): string[] {
  const lines = ['No unit answered.', silenceAdvice(transport)];
  if (transport.kind === 'rtu')
    lines.push(
      'Where line settings were given or are in the file, --baud all --parity all tries others.',
      'A device that speaks Modbus ASCII needs --ascii in place of --rtu.',
    );
  if (stray_bytes > 0)
    lines.push(`${stray_bytes} bytes came that answered nothing in time. A slow device may need --timeout 3s.`);
  return lines;
}

export function findings(result: ScanResult, { transport }: Bus): string[] {
  const { found, unidentified, garbled, tolerated, answers_any_id } = result;
  const lines = found.length > 0 ? table(found) : [];
  for (const unit of unidentified) lines.push(`Unit ${unit} answers, but the scan ended before it was identified.`);
  if (lines.length === 0 && garbled.length === 0) lines.push(...silence(result, transport));
  if (answers_any_id) lines.push('The device answers any unit id, so ids that showed nothing new are left out.');
  lines.push(...faults(result, transport), ...tolerated);
  for (const { unit, perhaps } of found) {
    if (perhaps.length > 0)
      lines.push(`Unit ${unit} may be ${perhaps.join(' or ')}. That is too uncertain to add it: compare with its label.`);
  }
  if (found.some(({ profiles }) => profiles.length === 0)) {
    lines.push(
      'For an unknown unit, look for its model in `holdfast profiles`, or use `holdfast probe` or `holdfast profiles import`.',
    );
  }
  return lines;
}

export function describeMerge({ bus, isNewBus, busKeys, devices }: Proposal, path: string): string {
  const busChange = Object.keys(busKeys).length === 0 ? [] : [isNewBus ? `bus ${bus}` : `the settings of bus ${bus}`];
  const parts = [...busChange, ...devices.map(({ name }) => name)];
  return `Added to ${path}: ${parts.join(', ')}. A running daemon takes this up on SIGHUP.`;
}

export function commented(lines: string[]): string[] {
  return lines.flatMap((text) => text.split('\n')).map((line) => `# ${line}`.trimEnd());
}
