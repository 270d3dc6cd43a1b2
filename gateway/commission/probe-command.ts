import type { ProbeOptions } from '../../shared/diagnosis/options.ts';
import { quirksOf } from '../../shared/diagnosis/quirk-options.ts';
import { resultText } from '../../shared/diagnosis/terminal.ts';
import { UsageError } from '../../shared/errors.ts';
import { ORDERS } from '../../shared/modbus/registers.ts';
import { type Cell, formatTable } from '../../shared/text/table.ts';
import type { ChosenBus } from './choose-bus.ts';
import type { Decoding, ProbeResult } from './probe.ts';
import { noteFrames, type Session } from './session.ts';

function cellOf(decoding: Decoding | undefined): string {
  if (!decoding) return '';
  const { value, plausible, type } = decoding;
  if (plausible) return `${value} *`;
  return type.startsWith('f') && typeof value === 'number' && value !== 0 ? value.toPrecision(4) : String(value);
}

function registerTable({ registers, decodings }: ProbeResult): string {
  if (decodings.length === 0)
    return formatTable([['ADDRESS', 'VALUE'], ...registers.map(({ address, value }) => [address, value])]);
  const rows = registers.map(({ address, value }) => {
    const text = String.fromCharCode(value >> 8, value & 0xff).replace(/[^ -~]/g, '.');
    return [address, value.toString(16).toUpperCase().padStart(4, '0'), value.toString(2).padStart(16, '0'), text];
  });
  return formatTable([['ADDRESS', 'HEX', 'BITS', 'TEXT'], ...rows]);
}

function decodingTable(decodings: Decoding[]): string {
  const rows: Cell[][] = decodings
    .filter(({ order }) => order === 'ABCD')
    .map(({ address, type }) => {
      const own = decodings.filter((decoding) => decoding.address === address && decoding.type === type);
      return [address, type, ...ORDERS.map((order) => cellOf(own.find((decoding) => decoding.order === order)))];
    });
  return formatTable([['ADDRESS', 'TYPE', ...ORDERS], ...rows]);
}

function forPeople(result: ProbeResult, expected: number | undefined): string {
  const { table, decodings } = result;
  if (decodings.length === 0) return registerTable(result);
  if (expected === undefined) {
    return `${registerTable(result)}\n\n${decodingTable(decodings)}\n\n* is plausible. To find a value from the meter's display, add --expect.`;
  }
  const matches = decodings
    .filter(({ plausible }) => plausible)
    .map(
      ({ address, type, order, byte, scale, value }) =>
        `  - { name: NAME, table: ${table}, address: ${address}, type: ${type}, ${byte ? `byte: ${byte}` : `order: ${order}`}, scale: ${scale} } # ${value}`,
    );
  const verdict = matches.length > 0 ? `These points give about ${expected}:` : `Nothing here gives about ${expected}.`;
  const caution =
    "Only the address in the meter's manual is certain: one off, in the other word order, also gives nearly the right value.";
  return [registerTable(result), '', verdict, ...matches, ...(matches.length > 1 ? [caution] : [])].join('\n');
}

export async function runProbe(session: Session, { bus, site, sweep }: ChosenBus, options: ProbeOptions): Promise<void> {
  if (sweep && sweep.length > 1) throw new UsageError('probe takes one baud rate and parity. `holdfast scan` tries several.');
  const { unit, table, address, count, expect, trace } = options;
  const timeout = options.timeout && `${options.timeout}ms`;
  const params = {
    bus: bus.name,
    unit,
    table,
    address,
    count,
    expect,
    settings: sweep?.[0],
    timeout,
    trace,
    quirks: quirksOf(options),
  };
  const result = await session.ask<ProbeResult>(site, 'probe', params, noteFrames(session));
  session.print(resultText(options, result, () => forPeople(result, expect)));
}
