import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unprivileged } from './postgres.ts';
import { freePort, type Scope, untilPrinted } from './processes.ts';

/** PgBouncer with its stock settings but for the mode. Returns the URL that reaches the same database through it. */
export async function startPgBouncer(scope: Scope, databaseUrl: string, mode: string): Promise<string> {
  const folder = scope.folder();
  const [url, port] = [new URL(databaseUrl), await freePort()];
  const lines = [
    '[databases]',
    `* = host=${url.hostname} port=${url.port}`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = trust',
    'auth_file = users',
    `pool_mode = ${mode}`,
  ];
  writeFileSync(join(folder, 'pgbouncer.ini'), `${lines.join('\n')}\n`);
  writeFileSync(join(folder, 'users'), `"${url.username}" ""\n`);
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  await untilPrinted(scope.start('pgbouncer', ['pgbouncer.ini'], { ...(await unprivileged(folder)), env }), 'process up');
  url.port = String(port);
  return url.href;
}
