import { expect, test } from 'vitest';
import { YamlFile } from '../../../shared/config/yaml-file.ts';

const CLEAN = '# site\nid: 007\noutbox:\n  max_size: 1GiB\n';
const read = (text) => new YamlFile('f', text).valueAt([]);

test.each([
  ['as it is', CLEAN],
  ['with CRLF and a byte order mark', `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`],
  ['with CR alone', CLEAN.replaceAll('\n', '\r')],
])('reads a file %s, with an id as text', (_, text) => {
  expect(read(text)).toEqual({ id: '007', outbox: { max_size: '1GiB' } });
});

test.each([
  ['f:4: is indented with a tab', CLEAN.replace('  max', '\tmax')],
  ['f:2: has a no-break space', CLEAN.replace('id: ', 'id:\u00a0')],
  ['f:4: has a no-break space', CLEAN.replace('  max', '\u00a0\u00a0max')],
  ['not UTF-8', Buffer.from(CLEAN, 'utf16le').toString()],
  ['larger than the limit', '#'.repeat(5 * 2 ** 20)],
])('says "%s"', (message, text) => {
  expect(() => read(text)).toThrow(message);
});
