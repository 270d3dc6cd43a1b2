// Plain, old syntax: this must load on the Node versions that it turns away.

// The cloud's libraries need require() of ES modules, from 22.12. The gateway bundles its own and needs only zlib.crc32,
// from 22.2, so an upgrade does not stop one that runs on an early Node 22.
const OLDEST_MINOR_OF_22 = { cloud: 12, gateway: 2 };

export function launch(bundle) {
  const [major, minor] = process.versions.node.split('.').map(Number);
  const isOld = major === 20 ? minor < 19 : major < 22 || (major === 22 && minor < OLDEST_MINOR_OF_22[bundle]);
  if (isOld) {
    const needed = major > 20 ? '22.12' : '20.19';
    console.error(`Holdfast needs Node ${needed} or later, and this is Node ${process.versions.node}. Install a newer Node.`);
    process.exit(1);
  }
  import(`../dist/${bundle}.js`);
}
