// A real daemon in this process, whose connections a test can steer and cut.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ownAuthority } from '../../cloud/platform/tls/authority.ts';
import { loadConfig } from '../../gateway/config/load.ts';
import { credentialsPath, readHeld } from '../../gateway/credentials/held.ts';
import { Daemon } from '../../gateway/daemon.ts';
import { thisMachine } from '../../gateway/machine.ts';
import { until } from '../../scripts/rigs/processes.ts';

export class Site {
  daemon = null;
  logged = [];
  /** Which of `urls` the next connection goes to, as a balancer would choose. */
  replica = 0;
  /** Given each connection's credentials and a function that opens it. */
  intercept = (_credentials, open) => open();

  constructor(scope, { id, urls, token, ca = null, configure = true }) {
    const folder = scope.folder();
    Object.assign(this, { id, urls, folder, dataDir: join(folder, 'data'), path: join(folder, 'gateway.yaml') });
    this.enrol(token, ca);
    this.allow(configure);
    scope.defer(() => this.stop());
  }

  enrol(token, ca = null) {
    writeFileSync(join(this.folder, 'token'), `${token}\n`, { mode: 0o600 });
    if (ca) writeFileSync(join(this.folder, 'ca.pem'), ca);
  }

  allow(configure) {
    const cloud = { url: this.urls[0], token_file: 'token', ...(this.urls[0].startsWith('mqtts') && { ca_file: 'ca.pem' }) };
    const outbox = { commit_every: '100ms' };
    writeFileSync(this.path, JSON.stringify({ id: this.id, data_dir: this.dataDir, cloud, outbox, remote: { configure } }));
    return this.daemon?.reload(() => loadConfig(this.path));
  }

  held() {
    return readHeld(loadConfig(this.path).cloud, this.dataDir);
  }

  savedText() {
    return readFileSync(credentialsPath(this.dataDir), 'utf8');
  }

  loseCredentials() {
    rmSync(credentialsPath(this.dataDir));
  }

  launch() {
    const machine = thisMachine();
    const note = (line) => this.logged.push(line);
    const openUplink = (options) =>
      this.intercept(options.credentials, () =>
        machine.openUplink({ ...options, cloud: { ...options.cloud, url: this.urls[this.replica] } }),
      );
    this.daemon = new Daemon(loadConfig(this.path), { info: note, warn: note, error: note }, { ...machine, openUplink });
    return this;
  }

  async start() {
    await this.launch().connected();
    return this;
  }

  connected() {
    return until(`${this.id} is connected`, () => this.daemon.status().link.state === 'connected');
  }

  reports(problem) {
    return until(`${this.id} says "${problem}"`, () => this.daemon.status().link.problem?.includes(problem));
  }

  async stop() {
    await this.daemon?.stop();
    this.daemon = null;
  }

  async restart() {
    await this.stop();
    await this.start();
  }
}

/** The steps of test/system/changes.test.ts for tokens and the CA. `id` is a gateway that has never connected. */
export async function changeCredentials(step, db, id) {
  await step('gateway', ['POST gateways/{id}/renew', [id]], ['gateway renew', id]);
  await step('gateway', ['POST gateway-tokens/renew', [], { gateways: [id] }], ['gateway renew', id]);
  await db.query("update holdfast.gateways set token_refused_at = now(), token_refusal = 'unproved' where id = $1", [id]);
  await step('gateway', ['POST gateways/{id}/readmit', [id]], ['gateway readmit', id]);
  await db.query('update holdfast.installation set trusted_ca = $1', [(await ownAuthority(db)).cert]);
  for (const name of ['prepare', 'undo', 'prepare']) await step('ca', [`POST ca/${name}`, []], [`ca ${name}`]);
  for (const name of ['switch', 'finish']) await step('ca', [`POST ca/${name}`, [], { force: true }], [`ca ${name}`, '--force']);
}
