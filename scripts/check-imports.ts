// Fails on an import against the direction of the folders. The map in docs/architecture.md gives that direction, so it cannot go stale.
// Also fails unless the `dependencies` of package.json are exactly the libraries that shipped code imports, and if code outside
// cloud/history/ names the tables of polls or rollups.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import manifest from '../package.json' with { type: 'json' };

/** The top folders that each may import, beside itself. */
const MAY_IMPORT: Record<string, string[]> = {
  shared: [],
  gateway: ['shared'],
  cloud: ['shared'],
  demo: ['shared', 'gateway', 'cloud'],
};
const MAP = 'docs/architecture.md';
const MAP_ROW = /^\| `((?:shared|gateway|cloud)\/[^`]+)` \|/gm;
const RELATIVE_IMPORT = /(?:from |import\(?\s*)'(\.[^']+\.tsx?)'/g;
const LIBRARY_IMPORT = /(?:^(?:import|export|\})[^'\n]*from |^import |import\()'(?!node:)((?:@[\w-]+\/)?[\w-]+)/gm;
/** The console ships only as built assets, so its libraries are build tools. */
const BROWSER_CODE = 'cloud/console/app/';
const HISTORY_TABLE = /holdfast\.(polls|rollups)\b/;

const topOf = (path: string): string => path.slice(0, path.indexOf('/'));
const order = [...readFileSync(MAP, 'utf8').matchAll(MAP_ROW)].map((row) => row[1] as string);
const rowOf = (path: string): number => order.findIndex((entry) => path.startsWith(entry));

function faultsOf(file: string): string[] {
  const top = topOf(file);
  if (top !== 'demo' && rowOf(file) < 0) return [`${file} is in no folder that ${MAP} lists`];
  return [...readFileSync(file, 'utf8').matchAll(RELATIVE_IMPORT)]
    .map((found) => join(dirname(file), found[1] as string))
    .filter((target) => (topOf(target) === top ? rowOf(target) > rowOf(file) : !MAY_IMPORT[top]?.includes(topOf(target))))
    .map((target) => `${file} imports ${target}, against the direction in ${MAP}`);
}

const sources = Object.keys(MAY_IMPORT)
  .flatMap((top) => readdirSync(top, { recursive: true, encoding: 'utf8' }).map((name) => join(top, name)))
  .filter((file) => /\.tsx?$/.test(file));
const libraries = new Set(
  sources
    .filter((file) => !file.startsWith(BROWSER_CODE))
    .flatMap((file) => [...readFileSync(file, 'utf8').matchAll(LIBRARY_IMPORT)].map((found) => found[1] as string)),
);
const dependencies = Object.keys(manifest.dependencies);
const faults = [
  ...[...libraries].filter((name) => !dependencies.includes(name)).map((name) => `${name} is imported, and is no dependency`),
  ...dependencies.filter((name) => !libraries.has(name)).map((name) => `${name} is a dependency, and is not imported`),
  ...order.filter((entry) => !existsSync(entry)).map((entry) => `${MAP} lists ${entry}, which does not exist`),
  ...sources.flatMap(faultsOf),
  ...sources
    .filter((file) => !file.startsWith('cloud/history/') && HISTORY_TABLE.test(readFileSync(file, 'utf8')))
    .map((file) => `${file} knows how polls are stored. Ask a function of cloud/history/ instead`),
];
for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
