// Where gateways find this cloud, and what they must trust there.
import { encodeEnrolment } from '../../shared/enrolment.ts';
import { certificatesIn, joinCertificates } from '../../shared/wire/credentials.ts';
import type { Sql } from '../platform/db/database.ts';
import { coverHostOf, ownAuthority } from '../platform/tls/authority.ts';

export interface Endpoint {
  url: string;
  ca: string | null;
}

export interface Credentials {
  id: string;
  url: string;
  token: string;
  enroll: string;
}

/** That of `serve` with no options. */
const DEFAULT_URL = 'mqtt://127.0.0.1:1883';

/** Returns a function that takes it back. */
export async function rememberEndpoint(sql: Sql, { url, ca }: Endpoint): Promise<() => Promise<unknown>> {
  const [former] = await sql.query<Endpoint>('select public_url as url, trusted_ca as ca from holdfast.installation');
  const write = 'update holdfast.installation set public_url = $1, trusted_ca = $2';
  await sql.query(write, [url, ca]);
  return () => sql.query(`${write} where public_url = $3`, [former?.url, former?.ca, url]);
}

/** What `serve` last announced, unless `given` says otherwise. `needsRestart`: its certificate does not cover that host yet. */
export async function endpointOf(sql: Sql, given: Partial<Endpoint> = {}): Promise<Endpoint & { needsRestart: boolean }> {
  const [served] = await sql.query<Endpoint & { isOwn: boolean }>(
    `select public_url as url, trusted_ca as ca, trusted_ca = own_ca_cert as "isOwn" from holdfast.installation
     where public_url is not null`,
  );
  const url = given.url ?? served?.url ?? DEFAULT_URL;
  if (new URL(url).protocol === 'mqtt:') return { url, ca: null, needsRestart: false };
  // While the CA is being replaced, a new gateway trusts both.
  const [change] = await sql.query<{ ca: string }>(
    `select wanted_ca as ca from holdfast.ca_change where step in ('prepared', 'switched')`,
  );
  if (given.ca) {
    const isBeingReplaced = change && certificatesIn(given.ca).some((certificate) => change.ca.includes(certificate));
    return { url, ca: isBeingReplaced ? joinCertificates(given.ca, change.ca) : given.ca, needsRestart: false };
  }
  if (served && new URL(served.url).protocol === 'mqtts:' && !served.isOwn)
    return { url, ca: change?.ca ?? served.ca, needsRestart: false };
  const isNewHost = await coverHostOf(sql, url);
  return { url, ca: change?.ca ?? (await ownAuthority(sql)).cert, needsRestart: isNewHost && served !== undefined };
}

export function credentialsOf(id: string, token: string, { url, ca }: Endpoint): Credentials {
  return { id, url, token, enroll: encodeEnrolment({ id, url, token, ca }) };
}
