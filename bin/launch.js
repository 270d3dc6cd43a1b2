// Plain, old syntax: this must load on the Node versions that it turns away.
export function launch(bundle) {
  const [major, minor] = process.versions.node.split('.').map(Number);
  if (major < 20 || (major === 20 && minor < 19)) {
    console.error(`Holdfast needs Node 20.19 or later, and this is Node ${process.versions.node}. Install a newer Node.`);
    process.exit(1);
  }
  import(`../dist/${bundle}.js`);
}
