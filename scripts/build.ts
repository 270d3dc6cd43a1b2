// Bundles the executables into dist/. A bundle starts faster and holds less memory than a tree of modules.
import { rmSync } from 'node:fs';
import { type BuildOptions, build, type Plugin } from 'esbuild';

// We give modbus-serial our own port and mqtt our own socket. Their other transports would cost memory just by loading.
const withoutUnusedTransports: Plugin = {
  name: 'without-unused-transports',
  setup(bundler): void {
    const filter =
      /modbus-serial\/(ports|servers)\/|mqtt\/build\/lib\/connect\/(ws|wx|ali|socks|tcp|tls)\.|node_modules\/worker-timers\//;
    bundler.onLoad({ filter }, () => ({ contents: 'module.exports = {}' }));
  },
};

const forNode: BuildOptions = {
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  outdir: 'dist',
  logLevel: 'warning',
};

const forBrowser: BuildOptions = {
  bundle: true,
  minify: true,
  format: 'esm',
  target: ['chrome111', 'firefox121', 'safari16.4'],
  logLevel: 'warning',
};
const inConsole = (...names: string[]): string[] => names.map((name) => `cloud/console/app/${name}`);

rmSync('dist', { recursive: true, force: true });
await Promise.all([
  build({
    ...forNode,
    entryPoints: { gateway: 'gateway/cli/main.ts' },
    chunkNames: 'gateway-[name]-[hash]',
    external: ['better-sqlite3', 'serialport'],
    minify: true,
    banner: { js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);" },
    // A copy, for browsers, of what Node has already.
    alias: { 'readable-stream': 'node:stream' },
    plugins: [withoutUnusedTransports],
  }),
  build({
    ...forNode,
    entryPoints: { cloud: 'cloud/cli/main.ts' },
    chunkNames: 'cloud-[name]-[hash]',
    packages: 'external',
  }),
  build({ ...forNode, entryPoints: { demo: 'demo/main.ts' }, chunkNames: 'demo-[name]-[hash]', packages: 'external' }),
  build({
    ...forBrowser,
    entryPoints: inConsole('main.tsx', 'main.css', 'index.html', 'icon.svg'),
    loader: { '.html': 'copy', '.svg': 'copy' },
    outdir: 'dist/console',
  }),
  build({ ...forBrowser, entryPoints: inConsole('demo-panel.tsx', 'demo-panel.css'), outdir: 'dist' }),
]);
