import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { exportText } from '../../../shared/text/export.ts';

async function textOf(...args) {
  let text = '';
  for await (const piece of exportText(...args)) text += piece;
  return text;
}

test('both formats follow the columns, and CSV has its header even with no rows', async () => {
  const batches = [[], [{ extra: 1, at: new Date(0), value: -1.5, name: '-1' }], [{ name: 'a;=b' }]];
  expect(await textOf('csv', ['name', 'value', 'at'], batches)).toBe(
    `name,value,at\n'-1,-1.5,1970-01-01T00:00:00.000Z\n"a;=b",,\n`,
  );
  expect(await textOf('jsonl', ['name', 'value'], batches)).toBe('{"name":"-1","value":-1.5}\n{"name":"a;=b","value":null}\n');
  expect(await textOf('csv', ['name'], [])).toBe('name\n');
});

test('any text stays one cell, and never starts a formula', async () => {
  const text = fc.string({ unit: fc.constantFrom(...'=+-@\t\r\n,;"a1') });
  const property = fc.asyncProperty(text, fc.double({ noNaN: true, noDefaultInfinity: true }), async (name, value) => {
    const [, [cell, number]] = parse(await textOf('csv', ['name', 'value'], [[{ name, value }]]));
    expect([name, `'${name}`]).toContain(cell);
    expect(cell).not.toMatch(/^[=+\-@\t\r]/);
    expect(Number(number) === value).toBe(true);
  });
  await fc.assert(property, { seed: 5 });
});
