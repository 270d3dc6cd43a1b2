import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { registerHeader } from '../../../../gateway/profiles/import/columns.ts';
import { importRegisterTable } from '../../../../gateway/profiles/import/import.ts';
import { parseProfile } from '../../../../shared/profiles/profile.ts';
import { readSheet } from '../../../../shared/text/spreadsheet.ts';

const HOLDING = { base: '0', table: 'holding' };

function imported(text, options = {}) {
  return importRegisterTable(readSheet('map.csv', text, registerHeader(options)), options);
}

/** The points as the profile's file has them. */
function written(text, options = {}) {
  return parse(imported(text, { ...HOLDING, ...options }).yaml).points;
}

const scalesOf = (text, options) => written(text, options).map(({ scale = 1 }) => scale);

function pointsOf(text, options) {
  const { points } = parseProfile('p.yaml', imported(text, options).yaml);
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
  const points = pointsOf('name,address,type,unit\nTempér. #1,1,u16,"}, x: y"\nTempér. #1,2,u16,\n电压,3,u16,\n123,4,u16,\n', {
    base: '0',
    table: 'input',
  });
  expect(points.map(([name]) => name)).toEqual(['Temper._1', 'Temper._1_2', 'register_3', '123']);
  expect(points[0][5]).toBe('}, x: y');
});

test.each([
  ['a,0010,u16,1', '0', 'map.csv:2: the address "0010" may be hexadecimal'],
  ['a,65536,u32,1', '1', 'out of range. Is --base right?'],
  ['a,100,u16,1', 'modicon', 'not a Modicon address'],
  ['a,30001,u16,1', 'modicon', 'in the input table, not in holding'],
  ['a,1,int,1', '0', 'unknown width'],
  ['a,1,u16,lots', '0', 'the scale "lots" is no row nearby'],
  ['a,1,16bit,1', '0', 'does not say whether it is signed'],
  ['a,10-12,u32,1', '0', 'would take 2 registers, and also 3'],
  ['a,1,u32,1\nb,2,u16,1', '0', /:2: as a u32 it shares a register with "b" on line 3.*\n.*:3: /],
  ['a,1,u8,1\nb,1,u8,1', '0', 'shares a register'],
  ['a,1,u8,1\nb,1.b8,u8,1', '0', ':2: other rows hold parts of 1'],
  ['a,1010,u16,1\nb,100A,u16,1', '0', ':2: the address "1010" may be hexadecimal'],
  ['a,1,u16,"1,000"', '0', 'could be 1000 or 1'],
  ['a,1,bcd,1\nb,y1,u16,1', '0', /map.csv:2: .*\nmap.csv:3: /],
])('%j with base %s is refused, not guessed', (rows, base, message) => {
  expect(() => pointsOf(`name,address,type,scale\n${rows}`, { base, table: 'holding' })).toThrow(message);
});

test('an address before the first register puts every row in doubt', () => {
  const addresses = (rows, base) =>
    written(`name,address,type\n${rows}`, { base, skipBadRows: true }).map(({ address }) => address);
  expect(() => addresses('a,0,u16\nb,1,u16', '1')).toThrow('counts from 0. Use --base 0.');
  expect(() => addresses('a,40000,u16\nb,40001,u16', 'modicon')).toThrow('Use --base modicon0.');
  expect(addresses('a,40000,u16\nb,40001,u16', 'modicon0')).toEqual([0, 1]);
});

test('a missing table and a column called gain are refused', () => {
  expect(() => pointsOf('name,address,type\na,1,u16', { base: '0' })).toThrow('--table');
  expect(() => pointsOf('name,address,type,gain\na,1,u16,10', { base: '0', table: 'input' })).toThrow('multiply or divide');
});

describe('a column of factors', () => {
  test.each([
    [
      'ranges as wide as the types',
      'Scalefactor,Range\na,1,u16,W,10,0 to 6553.5\nb,2,i16,W,0.1,-327680 to 327670\nc,3,u16,W,100,',
      [0.1, 10, 0.01],
    ],
    ['ranges, the other way', 'Scalefactor,Range\na,1,u16,W,10,0 to 655350\nb,2,u16,W,100,', [10, 100]],
    ['degrees, which nobody counts in tens', 'Factor\na,1,i16,°C,10\nb,2,u32,kWh,100', [0.1, 0.01]],
    ['volts in tenths', 'factor\na,1,u16,V,0.1\nb,2,u16,W,10\nc,3,u16,W,0', [0.1, 10, 1]],
    ['a step in the unit', 'Gain\na,1,u16,0.1 W,10\nb,2,u16,W,100', [0.1, 0.01]],
    ['a count of decimals', 'Factor,Decimals\na,1,u16,W,10,1\nb,2,u16,W,100,', [0.1, 0.01]],
    ['a heading that says so', 'Division factor\na,1,u16,W,10\nb,2,u16,h,8', [0.1, 0.125]],
    ['cells that say so', 'Factor\na,1,u16,W,1/10\nb,2,u16,W,/100\nc,3,u16,W,10^-3\nd,4,u16,V,0.1V', [0.1, 0.01, 0.001, 0.1]],
    ['degrees, beside cells that say so', 'Factor\na,1,i16,°C,1/10\nb,2,i16,°C,*10', [0.1, 0.1]],
    ['decimals with a prefix', 'Display\na,1,u16,V,DEC 1\nb,2,u16,A,DEC2\nc,3,u16,,HEX', [0.1, 0.01, 1]],
    ["SMA's formats", 'Format\na,1,U32,Hz,FIX2\nb,3,S32,°C,TEMP\nc,5,U32,,ENUM', [0.01, 0.1, 1]],
    [
      'the header of its own section',
      'Default\na,1,u16,V,5\nname,address,type,unit,Resolution\nb,2,u16,V,0.1\nname,address,type,unit,Default\nc,3,u16,V,5',
      [1, 0.1, 1],
    ],
    ['a multiplier that turns the sign', 'Multiplier\na,1,i16,W,-1\nb,2,u16,W,10', [-1, 10]],
  ])('is settled by %s', (_, table, scales) => {
    expect(scalesOf(`name,address,type,unit,${table}`)).toEqual(scales);
  });

  test.each([
    ['Factor\na,1,u16,W,10', 'does 10 in "Factor" multiply or divide? Add --factor'],
    ['Scale\na,1,u16,V,10', 'multiply or divide'],
    ['Factor\na,1,u16,V,0.1\nb,2,u16,Hz,100', 'multiply or divide'],
    ['Multiplier\na,1,u16,Hz,100', 'multiply or divide'],
    ['Scale\na,1,u16,W,-1\nb,2,u16,W,0', 'is -1 in "Scale" a power of ten'],
    ['Scale factor\na,1,i16,W,-1', 'a power of ten'],
    ['Worth\na,1,u16,W,0.1', 'the column "Worth" may change the values'],
    ['Class\na,1,u16,V,E1\nb,2,u16,A,E2\nc,3,u16,,', 'the column "Class" may change the values'],
    ['Weighting\na,1,u16,W,10', 'the column "Weighting" may change the values'],
  ])('is asked about in %j', (table, question) => {
    expect(() => scalesOf(`name,address,type,unit,${table}`, { skipBadRows: true })).toThrow(question);
  });

  test('does what the user says', () => {
    const table = 'name,address,type,Factor\na,1,u16,2';
    expect(['multiplies', 'divides', 'exponent'].map((factor) => scalesOf(table, { factor })[0])).toEqual([2, 0.5, 100]);
    expect(scalesOf('name,address,type,Weighting\na,1,u16,10', { column: [['weighting', 'divisor']] })).toEqual([0.1]);
  });

  test('never gives a wrong scale, whichever way a table writes it and whatever evidence it has', () => {
    const steps = { V: [0.1, 0.01, 1, 10], Hz: [0.1, 0.01], '°C': [0.1, 1], W: [0.1, 1, 10, 100], kWh: [0.001, 0.1, 1] };
    const row = fc.constantFrom(...Object.entries(steps).flatMap(([unit, all]) => all.map((step) => ({ unit, step }))));
    let settled = 0;
    fc.assert(
      fc.property(fc.array(row, { minLength: 1, maxLength: 8 }), fc.boolean(), fc.boolean(), (rows, divides, hasRange) => {
        // With no range, a table that divides and has only steps above 1 is the very text of one that multiplies.
        fc.pre(
          hasRange ||
            !divides ||
            rows.every(({ step }) => step <= 1) ||
            rows.some(({ unit, step }) => step < 1 && /Hz|°C/.test(unit)),
        );
        const lines = rows.map(({ unit, step }, at) => {
          const range = hasRange ? `0 to ${Number((65535 * step).toPrecision(10))}` : '';
          return `p${at},${at},u16,${unit},${divides ? Number((1 / step).toPrecision(10)) : step},${range}`;
        });
        let scales: number[];
        try {
          scales = scalesOf(`name,address,type,unit,Factor,Range\n${lines.join('\n')}`);
        } catch (error) {
          expect([hasRange, error.message]).toEqual([false, expect.stringContaining('multiply or divide')]);
          return;
        }
        settled++;
        expect(scales).toEqual(rows.map(({ step }) => step));
      }),
      { seed: 15, numRuns: 80 },
    );
    expect(settled).toBeGreaterThan(50);
  });
});

test.each([
  ['0.01', { scale: 0.01 }],
  ['2.5W', { scale: 2.5, unit: 'W' }],
  ['0.010s', { scale: 0.01, unit: 's' }],
  ['"0,1 °C"', { scale: 0.1, unit: '°C' }],
  ['1kWh', { unit: 'kWh', counter: true }],
  ['0.1kW h', { scale: 0.1, unit: 'kWh', counter: true }],
  ['-1W', { scale: -1, unit: 'W' }],
  ['V/10', { scale: 0.1, unit: 'V' }],
  ['1/min', { unit: '1/min' }],
  ['m3/h', { unit: 'm3/h' }],
  ['0 - Off; 1 - On', { states: { 0: 'Off', 1: 'On' } }],
  ['"0:-380V,1- 400V"', { states: { 0: '-380V', 1: '400V' } }],
  ['Bit4-7', { bits: [4, 7] }],
  ['0=Open;1=Closed', { states: { 0: 'Open', 1: 'Closed' } }],
])('the unit cell %s', (unit, keys) => {
  expect(written(`name,address,type,unit\na,1,i16,${unit}`)).toEqual([
    { name: 'a', table: 'holding', address: 1, type: 'i16', ...keys },
  ]);
});

test.each([
  ['scale(0.1)', { scale: 0.1 }],
  ['x / 10', { scale: 0.1 }],
  ['x * 2 * 0.01', { scale: 0.02 }],
  ['(value - 1000) / 10', { scale: 0.1, offset: -100 }],
  ['0.1 * raw - 40', { scale: 0.1, offset: -40 }],
  ['"x * Math.pow(10, -3)"', { scale: 0.001 }],
  ['"x * Math.pow(10, sf[\'5\'] - 3)"', { scale: 0.001, scale_factor: 5 }],
  ['scale_reg_pow_10(b)', { scale_factor: 5 }],
  ['mod10k(True)', { type: 'mod10k', registers: 2, order: 'CDAB' }],
])('the formula %s', (formula, keys) => {
  const [point] = written(`name,address,type,Transform\na,1,i32,${formula}\nb,5,i16,`);
  expect(point).toEqual({ name: 'a', table: 'holding', address: 1, type: 'i32', ...keys });
});

test.each([
  ['unit\na,1,u16,V x10', 'may be a scale'],
  ['unit\na,1,u16,0.1V/0.01Hz', 'may be a scale'],
  ['formula\na,1,u16,x < 2 ? 0 : x', 'more than a scale and an offset'],
  ['formula\na,1,u16,"x / 1,000"', 'more than a scale and an offset'],
  ['formula,scale\na,1,u16,x / 10,0.01', 'two scales'],
  ['note\na,1,u16,in steps of 0.1 V', 'hints at a scale'],
  ['unit\nVoltage (x10),1,u16,V', 'hints at a scale'],
  ['range\na,1,u16,0.0 to 100.0', 'hints at a scale'],
  ['divisor,range\na,1,u32,1,0 to 42949672.95', 'fits a scale of 0.01, not 1'],
  ['range\na,1,u16,"50~350 (5,0~35,0 °C)"', 'hints at a scale'],
  ['unit\nOutput (0..4000 ~ 0..10V),1,u16,', 'hints at a scale'],
  ['note\na,1,i16,Faktor 1000', 'hints at a scale'],
  [',note\na,1,u16,0.01,', 'hints at a scale'],
  ['note\na,1,i16,e.g. 490 = 49.0 °C', 'hints at a scale'],
  ['unit\nPower factor,1,i16,', 'hints at a scale'],
  ['unit,scale,note\na,1,u32,Wh,1/1000,gives kWh', 'in Wh or in kWh'],
  ['min\na,1,u16,-999', 'goes below zero'],
  ['unit\na,1,u16,\nb,1,u16,', 'shares a register'],
  ['unit\nW,1,i16,W\nV_SF,2,sunssf,', 'does not name its own'],
  ['note\nA,1,uint16,\nSt,2,enum16,\nV_SF,3,sunssf,', /^map.csv:2: .*does not name its own\nMend/],
  ['decimals\na,1,u16,E1', '"E1" in column "decimals" is not a number'],
  ['range\na,1,u16,0~510 (0’00~5’10 MPa)', 'hints at a scale'],
  ['note\na,1,u16,in BCD', 'no plain u16'],
  ['unit,note\nStart 1,1,u16,h,BCD\nStart 2,2,u16,h,\nRuntime,3,u16,h,', /:3: .*no plain u16.*\n.*the other 1/],
  ['unit\nStart (HHMM),1,u16,h', 'no plain u16'],
  ['note,max,multiplier,unit\na,1,u16,x,150,1,\nb,2,u16,modes 3, 4,150,1,\nc,3,u16,x,150,1,', ':3: more cells than the header'],
  ['End address\na,1,u16,4', 'would take 1 registers, and also 4'],
  ['description\nFlow,1,u16,circuit 4\nFlow,1,u16,circuit 7', 'shares a register'],
  ['unit\nPower H,1,u16,W\nPower L,2,u16,W', '--pairs join or --pairs apart'],
])('a scale that %j only hints at refuses the row', (table, message) => {
  expect(() => written(`name,address,type,${table}`)).toThrow(message);
});

test.each([
  ['uint16be', { type: 'u16' }],
  ['floatbe', { type: 'f32' }],
  ['floatsw', { type: 'f32', order: 'CDAB' }],
  ['int32le', { type: 'i32', order: 'DCBA' }],
  ['double', { type: 'f64' }],
  ['u8', { type: 'u8' }],
  ['uint8le', { type: 'u8', byte: 'high' }],
  ['s8', { type: 'i8' }],
  ['sunssf', { type: 'i16' }],
  ['acc32', { type: 'u32', counter: true }],
  ['enum16', { type: 'u16' }],
  ['bitfield32', { type: 'u32' }],
  ['Unsigned 48-bit integer', { type: 'u48' }],
  ['BIT', { type: 'u16' }],
  ['BIT00', { type: 'bool', bit: 0 }],
  ['bool (bit 4)', { type: 'bool', bit: 4 }],
  ['>h', { type: 'i16' }],
  ['>H', { type: 'u16' }],
])('the type %s', (type, keys) => {
  expect(written(`name,address,type\na,1,${type}`)).toEqual([{ name: 'a', table: 'holding', address: 1, ...keys }]);
});

test.each([
  'Title\tRegister type\tRegister\tSize of variable\nEnergy\tMODBUS_INPUT_REGISTER\t10\tu32',
  'Volttron Point Name,Modbus Register,Point Address,Table\nEnergy,>I,10,analog_input_registers',
  'name,description,Slave address,address,type,function\n,Energy,7,10-11,unsigned,0x04',
  'Signal,Type,Address,Data type,Length\nEnergy,Input register,0xA~0xB,UINT32,4',
  'name,address,type,fc\nEnergy(16~31bit),10,u16,0x04 0x06\nEnergy(0~15bit),11,u16,0x04 0x06',
  'name,address,type,fc\nEnergy,10,Unsigned Integer 32,4\nEnergy,11,Unsigned Integer 32,4',
  'name,address,type,fc\nEnergy high word,10,u16,4\nEnergy low word,11,u16,4',
])('headings and cells as in %j', (text) => {
  expect(written(text)).toEqual([{ name: 'Energy', table: 'input', address: 10, type: 'u32' }]);
});

test('halves, scale factor registers, bits and offsets', () => {
  const halves = 'name,address,type,unit\nP L,1,u16,0.1W\nP H,2,i16,0.1W';
  expect(written(halves, { pairs: 'join' })).toMatchObject([{ name: 'P', address: 1, type: 'i32', order: 'CDAB', scale: 0.1 }]);
  expect(written(halves, { pairs: 'apart' })).toHaveLength(2);
  expect(written('name,address,type\nID LSW,1,u32\nID MSW,2,\nI (MSW),3,f32\nI (LSW),4,').map(({ order }) => order)).toEqual([
    'CDAB',
    undefined,
  ]);
  expect(written('name,address,type,range\nBaud,1,u16,9600 - 115k')[0].states).toBeUndefined();
  expect(written('name,address,type,SF\nA,2,uint16,A_SF\nA_SF,6,sunssf,')[0]).toMatchObject({ scale_factor: 6 });
  expect(written('name,address,type\nrun,7.0,bool\ntrip,7.3,bool').map(({ address, bit }) => [address, bit])).toEqual([
    [7, 0],
    [7, 3],
  ]);
  const offsetsOf = (rows) => written(`name,address,type,offset\n${rows}`).map(({ offset }) => offset);
  expect(offsetsOf('a,100,u16,0\nb,101,u16,-40\nc,102,u16,0')).toEqual([undefined, -40, undefined]);
  expect(offsetsOf('a,100,u16,0\nb,101,u16,1\nc,102,u16,2')).toEqual([undefined, undefined, undefined]);
});

test('a range below zero signs a default type, a rating is no counter, and a file needs its header', () => {
  expect(written('name,address,range\nT,1,-80~100\nP [kW],2,0~9', { type: 'u16' })).toMatchObject([
    { type: 'i16' },
    { type: 'u16', unit: 'kW' },
  ]);
  const labels = ['WHRtg', 'TotalHourEnergy_0', 'Watt-hours'];
  const energies = written(`name,address,type,unit\n${labels.map((label, at) => `${label},${at},u16,Wh`).join('\n')}`);
  expect(energies.map(({ counter }) => counter)).toEqual([undefined, undefined, true]);
  const column = [
    ['0', 'address'],
    ['v1', 'name'],
  ];
  expect(() => written('0;v1\n2;v2', { column, type: 'u16' })).toThrow('Add a first row of headings');
});

test('bad rows are listed, and left out on request', () => {
  const table = 'name,address,type,unit\na,1,u16,V\nb,2,odd,V\nc,3,u16,0,1 V\nd,4,u16,V';
  expect(() => written(table)).toThrow(/map.csv:3: .*\nmap.csv:4: .*\n.*--skip-bad-rows to import the other 2/);
  const { points, bad_rows, yaml } = imported(table, { ...HOLDING, skipBadRows: true });
  expect([points, bad_rows.length]).toEqual([2, 2]);
  expect(yaml).toContain('Left out map.csv:3');
  expect(written(table, { only: [[4, 9]] })).toMatchObject([{ name: 'd' }]);
});

test('standard names are proposed only where label and unit both fit, and come with their units', () => {
  const rows = [
    'Voltage L1-N,V',
    'Voltage L1-L2,V',
    'Max voltage L2,V',
    'Phase B current,mA',
    'Total active power,kW',
    'Frequency,%',
  ];
  const table = `name,unit,address,type\n${[...rows, 'Import energy,Wh'].map((row, at) => `${row},${at},u16`).join('\n')}`;
  expect(imported(table, HOLDING).notes.join()).toContain('VRMS_R for "Voltage L1-N"');
  expect(written(table, { standardNames: true }).map(({ name, scale, unit }) => [name, scale, unit])).toEqual([
    ['VRMS_R', undefined, 'V'],
    ['Voltage_L1-L2', undefined, 'V'],
    ['Max_voltage_L2', undefined, 'V'],
    ['IRMS_S', 0.001, 'A'],
    ['P_TOTAL', 1000, 'W'],
    ['Frequency', undefined, '%'],
    ['E_IMPORT', 0.001, 'kWh'],
  ]);
});
