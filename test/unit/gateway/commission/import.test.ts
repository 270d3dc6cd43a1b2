import { expect, test } from 'vitest';
import { importRegisterTable } from '../../../../gateway/profiles/import.ts';
import { parseProfile } from '../../../../gateway/profiles/profile.ts';

function pointsOf(text, options) {
  const { points } = parseProfile('p.yaml', importRegisterTable('map.csv', text, options).yaml);
  return points.map(({ name, table, address, wireType, scale, unit, counter }) => [
    name,
    table,
    address,
    wireType,
    scale,
    unit,
    counter,
  ]);
}

test.each([
  [{ base: '0', table: 'input' }, 'name,address,type,scale,unit\nVoltage L1,0,u16,0.1,V\nEnergy,26,u32,,kWh\n'],
  [
    { base: '1' },
    'ACME 300\n\nParameter;Register;FC;Data Type;Factor;Unit\nLive values;;;;;\nVoltage L1;1;04;UINT16;0,1;V\n;;;;;\nEnergy;27;4;DWORD;1;kWh\n',
  ],
  [
    { base: 'modicon' },
    'Name\tAddress\tFormat\tUnit\nVoltage L1\t30001\tWord\t0.1 V\nReserved\t30002\tWord\t\nEnergy\t300,027.0\tULONG\tkWh\nTotal\t360030\t\t\n',
  ],
  [
    { base: '0', table: 'input' },
    'name,address,type,words,divisor,unit\nVoltage L1,0x0000,unsigned,1,10,V\nEnergy,001AH,unsigned,2,-,kWh\nModel,0x100,ASCII,8,,\n',
  ],
  [{ base: '0', table: 'input' }, 'name,Address (hex),type,scale,unit\nVoltage L1,0000,u16,0.1,V\nEnergy,001A,u32,1,kWh\n'],
])('the same meter with %j', (options, text) => {
  expect(pointsOf(text, options)).toEqual([
    ['Voltage_L1', 'input', 0, 'u16', 0.1, 'V', false],
    ['Energy', 'input', 26, 'u32', 1, 'kWh', true],
  ]);
});

test('any label gives a distinct, valid name, and text stays text', () => {
  const points = pointsOf('name,address,type,unit\nTempér. #1,1,u16,"}, x: 1"\nTempér. #1,2,u16,\n电压,3,u16,\n123,4,u16,\n', {
    base: '0',
    table: 'input',
  });
  expect(points.map(([name]) => name)).toEqual(['Temper._1', 'Temper._1_2', 'register_3', '123']);
  expect(points[0][5]).toBe('}, x: 1');
});

test.each([
  ['a,0010,u16,1', '0', 'map.csv:2: the address "0010" may be hexadecimal'],
  ['a,0,u16,1', '1', 'out of range. Is --base right?'],
  ['a,100,u16,1', 'modicon', 'not a Modicon address'],
  ['a,30001,u16,1', 'modicon', 'in the input table, not in holding'],
  ['a,1,int,1', '0', 'unknown width'],
  ['a,1,u16,-1', '0', 'not a multiplier'],
  ['a,1,u16,"1,000"', '0', 'could be 1000 or 1'],
  ['a,1,bcd,1\nb,x1,u16,1', '0', /map.csv:2: .*\nmap.csv:3: /],
])('%j with base %s is refused, not guessed', (rows, base, message) => {
  expect(() => pointsOf(`name,address,type,scale\n${rows}`, { base, table: 'holding' })).toThrow(message);
});

test('a missing table and a column called gain are refused', () => {
  expect(() => pointsOf('name,address,type\na,1,u16', { base: '0' })).toThrow('--table');
  expect(() => pointsOf('name,address,type,gain\na,1,u16,10', { base: '0', table: 'input' })).toThrow('multiply or divide');
});
