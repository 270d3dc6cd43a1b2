import { once } from 'node:events';
import { chmodSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { Aedes } from 'aedes';
import { expect, test } from 'vitest';
import { addGateway } from '../../../cloud/registry/gateways.ts';
import { freePort, hasTools, isRoot, mustRun, until } from '../../../scripts/rigs/processes.ts';
import { layoutOf, reading, ScriptedGateway } from '../../../scripts/rigs/scripted-gateway.ts';
import { packagePath } from '../../../shared/package.ts';
import { startTestCloud } from '../../support/cloud.ts';
import { testScope } from '../../support/scope.ts';

test.skipIf(!isRoot() || !hasTools('mosquitto', 'openssl'))(
  "the manual's Mosquitto recipe works once the broker has dropped root",
  async () => {
    const scope = testScope();
    const [folder, port] = [scope.folder(), await freePort()];
    for (const name of ['certs', 'conf.d', 'work']) mkdirSync(join(folder, name));
    chmodSync(folder, 0o755);
    const cwd = join(folder, 'work');
    const here = (text) => text.replaceAll('/etc/mosquitto', folder).replace('listener 8883', `listener ${port} 127.0.0.1`);
    for (const name of ['mosquitto.conf', 'mosquitto.acl'])
      writeFileSync(join(cwd, name), here(readFileSync(packagePath(`cloud/deploy/${name}`), 'utf8')));
    const subject = [
      '-subj',
      '/CN=broker',
      '-addext',
      'subjectAltName=IP:127.0.0.1',
      '-keyout',
      'server.key',
      '-out',
      'server.pem',
    ];
    await mustRun('openssl', ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', ...subject], {
      cwd,
    });
    const ca = readFileSync(join(cwd, 'server.pem'), 'utf8');
    const cloud = await startTestCloud(scope, { broker: { url: `mqtts://holdfast.cloud:secret@127.0.0.1:${port}`, ca } });
    const token = await addGateway(cloud.db, 'pump-07');

    const manual = readFileSync(packagePath('docs/scaling.md'), 'utf8');
    const [setUp, addUser] = [...manual.matchAll(/```sh\n([^`]*mosquitto_passwd[^`]*)```/g)].map(([, block]) => here(block));
    // The umask has older versions of mosquitto_passwd make a private file, as newer ones always do.
    const follow = (block, password) => {
      const script = `umask 077; systemctl() { :; }; holdfast-cloud() { :; }; { ${block} } <<< $'${password}\\n${password}'`;
      return mustRun('bash', ['-ec', script], { cwd });
    };
    await follow(setUp, 'secret');
    writeFileSync(join(folder, 'main.conf'), `persistence true\ninclude_dir ${folder}/conf.d\n`);
    const broker = scope.start('mosquitto', ['-c', join(folder, 'main.conf')], {
      env: { PATH: `${process.env.PATH}:/usr/sbin` },
    });
    await until('Mosquitto runs or ends', () => broker.output.status !== null || / running/.test(broker.output.stderr));
    expect(broker.output).toMatchObject({ status: null, stderr: expect.not.stringContaining('Future versions') });
    expect(readFileSync(`/proc/${broker.pid}/status`, 'utf8')).not.toMatch(/^Uid:\s0\s/m);
    await follow(addUser, token);
    broker.signal('SIGHUP');

    await until('the cloud has joined', () => cloud.metric('holdfast_mqtt_ready'));
    const gateway = await until('the gateway is let in', () =>
      ScriptedGateway.connect(`mqtts://127.0.0.1:${port}`, 'pump-07', token, { ca }),
    );
    scope.defer(() => gateway.close());
    const layouts = [layoutOf('m', [{ name: 'V' }])];
    expect(await gateway.send([reading(1, Date.now(), [1])], { layouts })).toMatchObject({ through: 1 });
  },
);

test('a broker that refuses the subscription is reported with the rule that it lacks', async () => {
  const scope = testScope();
  const broker = await Aedes.createBroker({ authorizeSubscribe: (_client, _subscription, done) => done(null, null) });
  const server = createServer((socket) => broker.handle(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  scope.defer(() => broker.close(() => server.close()));
  const cloud = await startTestCloud(scope, { broker: { url: `mqtt://127.0.0.1:${server.address().port}` } });
  const line = await until('it is logged', () => cloud.logged.find((text) => text.includes('Cannot use the broker')));
  expect(line).toContain('subscribe to hf/+/up');
  expect((await fetch(`${cloud.httpUrl}/readyz`)).status).toBe(503);
});
