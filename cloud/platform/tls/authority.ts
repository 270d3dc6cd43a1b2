// The cloud's own certificate authority. It lives in the database, so every replica has it and every backup keeps it.
import { hostname } from 'node:os';
import type { Sql } from '../db/database.ts';
import type { TlsIdentity } from '../mqtt/transport.ts';
import { createAuthority, issueServerCertificate, renewAuthority, startsTooEarly } from './certificates.ts';

/** Makes it on first use, and renews one that strict verifiers refuse. Of replicas that start together, the first wins. */
export async function ownAuthority(sql: Sql): Promise<TlsIdentity> {
  const offered = await createAuthority();
  const [kept] = await sql.query<TlsIdentity>(
    `update holdfast.installation set own_ca_cert = coalesce(own_ca_cert, $1), own_ca_key = coalesce(own_ca_key, $2)
     returning own_ca_cert as cert, own_ca_key as key`,
    [offered.cert, offered.key],
  );
  const authority = kept as TlsIdentity;
  if (!startsTooEarly(authority)) return authority;
  const [renewed] = await sql.query<TlsIdentity>(
    `update holdfast.installation set
       own_ca_cert = case own_ca_cert when $1 then $2 else own_ca_cert end,
       trusted_ca = case trusted_ca when $1 then $2 else trusted_ca end
     returning own_ca_cert as cert, own_ca_key as key`,
    [authority.cert, (await renewAuthority(authority)).cert],
  );
  return renewed as TlsIdentity;
}

/** Has the certificates issued from now on cover this URL's host. Returns whether earlier ones did not. */
export async function coverHostOf(sql: Sql, url: string): Promise<boolean> {
  const added = await sql.query(
    `update holdfast.installation set certificate_names = certificate_names || $1::text
     where $1::text <> all(certificate_names) returning true`,
    [new URL(url).hostname.replace(/^\[|\]$/g, '').toLowerCase()],
  );
  return added.length > 0;
}

/** A certificate for this process. Its key is never written down. */
export async function ownIdentity(sql: Sql, publicUrl: string): Promise<TlsIdentity & { ca: string }> {
  const authority = await ownAuthority(sql);
  await coverHostOf(sql, publicUrl);
  const given = await sql.query<{ name: string }>('select unnest(certificate_names) as name from holdfast.installation');
  const names = new Set([...given.map(({ name }) => name), hostname(), 'localhost', '127.0.0.1', '::1']);
  return { ...(await issueServerCertificate(authority, [...names])), ca: authority.cert };
}
