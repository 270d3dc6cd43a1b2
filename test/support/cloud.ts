import { addApiToken } from '../../cloud/access/api-tokens.ts';
import { migrate } from '../../cloud/platform/db/migrate.ts';
import { connectPostgres } from '../../cloud/platform/db/postgres.ts';
import { addGateway } from '../../cloud/registry/gateways.ts';
import { startCloud } from '../../cloud/serve.ts';
import { asOptions, UNUSUAL_SETTINGS } from '../../scripts/rigs/postgres.ts';
import { ScriptedGateway } from '../../scripts/rigs/scripted-gateway.ts';
import { createLog } from '../../shared/log.ts';
import { emptyPGlite } from './pglite.ts';

let names = 0;

/**
 * A whole cloud in this process: on PGlite, or on `databaseUrl`. Other options go to startCloud.
 * Its sessions start with unusual `settings`, so that every suite shows that none of them matters.
 */
export async function startTestCloud(scope, { databaseUrl = '', settings = UNUSUAL_SETTINGS, ...options } = {}) {
  const url = `${databaseUrl}${databaseUrl.includes('?') ? '&' : '?'}options=${encodeURIComponent(asOptions(settings))}`;
  const db = databaseUrl ? connectPostgres(url, { connections: 10 }) : await emptyPGlite();
  scope.defer(() => db.close());
  await migrate(db);
  const logged = [];
  const log = createLog({ write: (line) => logged.push(line) });
  const cloud = await startCloud({ ingestDb: db, db, log, host: '127.0.0.1', mqttPort: 0, httpPort: 0, ...options });
  scope.defer(() => cloud.stop());
  const mqttUrl = `mqtt://127.0.0.1:${cloud.mqttPort}`;
  const httpUrl = `http://127.0.0.1:${cloud.httpPort}`;
  const tokens = {};
  for (const role of ['viewer', 'operator', 'admin']) tokens[role] = await addApiToken(db, `${role}-${++names}`, role, 'test');

  return {
    ...cloud,
    db,
    logged,
    mqttUrl,
    httpUrl,
    tokens,
    /** Registers a gateway and connects it. */
    async gateway(id = `site-${++names}`) {
      const token = await addGateway(db, id);
      const gateway = await ScriptedGateway.connect(mqttUrl, id, token);
      scope.defer(() => gateway.close());
      return Object.assign(gateway, { token });
    },
    async api(path, { method = 'GET', role = 'admin', body = undefined } = {}) {
      const [type, content] = body instanceof Blob ? [body.type, body] : ['application/json', JSON.stringify(body)];
      const headers = { authorization: `Bearer ${tokens[role]}`, ...(body && { 'content-type': type }) };
      const response = await fetch(`${httpUrl}/api/v1/${path}`, { method, headers, body: content });
      const isJson = response.headers.get('content-type')?.startsWith('application/json');
      return { status: response.status, body: isJson ? await response.json() : await response.text() };
    },
    /** The value of one line of /metrics, such as `holdfast_ingest_refused_total{reason="malformed"}`. */
    async metric(name) {
      const lines = (await (await fetch(`${httpUrl}/metrics`)).text()).split('\n');
      return Number(lines.find((line) => line.startsWith(`${name} `))?.slice(name.length) ?? 0);
    },
  };
}
