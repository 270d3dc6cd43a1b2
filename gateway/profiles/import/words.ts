// The words that makers' register tables use for our columns, types, tables and orders, as `columnKey` spells them.
import type { Order } from '../../../shared/modbus/registers.ts';
import type { Table } from '../../../shared/modbus/request.ts';

function words(text: string): string[] {
  return text.trim().split(/\s+/);
}

export function byWord<T extends string>(wordsOf: Record<T, string>): Map<string, T> {
  return new Map((Object.keys(wordsOf) as T[]).flatMap((value) => words(wordsOf[value]).map((word) => [word, value] as const)));
}

/** Headings for each kind of column, the likeliest first. A heading listed twice goes to the kind that its cells fit. */
export const COLUMN_WORDS = {
  type: words(`type datatype format dataformat sizeofvariable variabletype valuetype datentyp typ size modbusregister
    registertype data encoding`),
  table: words(`table function functioncode functioncodes readfunction fc func registertype regtype modbusfunction registertable
    objecttype area type`),
  last: words('addrend addressend endaddress endaddr endregister lastaddress lastregister end'),
  address:
    words(`address addressdec addressdecimal registeraddress modbusaddress startaddress pointaddress register registernumber
    addr addresshex hexaddress hex modbusregister startregister start registers reg regaddress regaddr regno registerno registernr dec decimal
    dataaddress pduaddress adresse adr id`),
  size: words(`registers words numberofregisters noofregisters registercount numberofwords wordcount bytes len length size datalength
    count quantity qty`),
  name: words(`name variable variablename parameter parametername registername signal signalname pointname tag tagname label title
    quantity measurement documentedname point item bezeichnung description beschreibung meaning content definition`),
  unit: words('unit units uom einheit engineeringunit engineeringunits unitofmeasure unitofmeasurement'),
  multiplier: words('multiplier multiplicationfactor multiplyby multiply resolution step lsb'),
  divisor: words('divisor divider divisionfactor divideby division'),
  exponent: words('exponent poweroften'),
  factor: words('scale scaling scalefactor scalingfactor factor faktor gain coefficient sf'),
  decimals: words('decimals decimalplaces decimalpoint decimalpoints decimaldigits'),
  formula: words('formula transform conversion calculation formel'),
  offset: words('offset valueoffset'),
  order: words('order byteorder wordorder endian endianness'),
  swapped: words('mixedendian wordswap swapwords'),
  signed: words('signed sign'),
  bit: words('bit bits bitnumber bitoffset bitposition startbit startbitnr'),
  states: words('states enum enumeration'),
  range: words('range valuerange datarange rangeofvalues values'),
  min: words('min minimum minvalue minimumvalue lowerlimit'),
  access: words('access rw readwrite writable mode'),
};
export type Column = keyof typeof COLUMN_WORDS;

export const TABLE_WORDS = byWord<Table>({
  coil: 'coil coils coilstatus discreteoutputcoils 1 01 0x01 01h fc1 fc01 0x',
  discrete: 'discrete discreteinput discreteinputs inputstatus discreteinputcontacts 2 02 0x02 02h fc2 fc02 1x',
  holding: 'holding holdingregister holdingregisters analogoutputholdingregisters hr 3 03 0x03 03h fc3 fc03 4x',
  input: 'input inputregister inputregisters analoginputregisters ir 4 04 0x04 04h fc4 fc04 3x',
});

export const ORDER_WORDS = byWord<Order>({
  ABCD: 'abcd bigendian bige big be highfirst highwordfirst mswfirst mosttoleast',
  CDAB: 'cdab lowfirst wordswap lowwordfirst lswfirst leasttomost',
  BADC: 'badc byteswap',
  DCBA: 'dcba',
});

export const TRUTH_WORDS = byWord({ yes: 'true yes y x 1 signed s', no: 'false no n 0 unsigned u' });
