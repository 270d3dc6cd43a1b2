// A database URL, read as psql reads it. node-postgres gives `sslmode` other meanings, so TLS is taken out of its hands.

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { type ConnectionOptions, rootCertificates } from 'node:tls';
import pg from 'pg';
import { codeOf, UsageError } from '../../../shared/errors.ts';
import type { Environment } from '../../config.ts';

export interface Target {
  config: pg.ClientConfig;
  /** Whether to use TLS: at first, and then if the server refuses that. */
  attempts: boolean[];
  /** Reads the certificate files. */
  readTls(): ConnectionOptions;
  mustBindChannel: boolean;
}

type Setting = (name: string) => string | undefined;

const ATTEMPTS = new Map([
  ['disable', [false]],
  ['allow', [false, true]],
  ['prefer', [true, false]],
  ['require', [true]],
  ['verify-ca', [true]],
  ['verify-full', [true]],
  // node-postgres's own, like `ssl=`.
  ['no-verify', [true]],
]);
const MODE_OF_SSL: Record<string, string> = { 0: 'disable', false: 'disable', 'no-verify': 'no-verify' };
/** Parameters that the driver must not see: those of TLS, and those that would undo how we set up a session. */
const WITHHELD = /^(ssl\w*|uselibpqcompat|binary|client_encoding|(statement|lock|query|idle_in_transaction_session)_timeout)=/;
/** Debian and Alpine; Red Hat; SUSE; macOS and the BSDs. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

/** Node's own list leaves out the CAs that an administrator has installed. */
function systemCertificates({ SSL_CERT_FILE, SSL_CERT_DIR = '', NODE_EXTRA_CA_CERTS = '' }: Environment): string[] {
  const folders = SSL_CERT_DIR.split(':').filter(existsSync);
  const hashed = folders.flatMap((folder) =>
    readdirSync(folder).flatMap((name) => (/\.\d+$/.test(name) ? join(folder, name) : [])),
  );
  const bundle = SSL_CERT_FILE ?? SYSTEM_BUNDLES.find(existsSync);
  const files = [bundle ?? '', NODE_EXTRA_CA_CERTS, ...hashed].filter(existsSync);
  return [...(bundle ? [] : rootCertificates), ...files.map((path) => readFileSync(path, 'utf8'))];
}

function readFile(setting: Setting, name: string, usualName: string): string | undefined {
  const given = setting(name);
  try {
    return readFileSync(given ?? join(homedir(), '.postgresql', usualName), 'utf8');
  } catch (error) {
    if (given) throw new UsageError(`Cannot read ${name}, ${given} (${codeOf(error)}). Check DATABASE_URL.`);
    return undefined;
  }
}

function acceptAnyName(): undefined {}

function readTls(mode: string, setting: Setting, env: Environment): ConnectionOptions {
  const cert = readFile(setting, 'sslcert', 'postgresql.crt');
  const identity = cert && { cert, key: readFile(setting, 'sslkey', 'postgresql.key'), passphrase: setting('sslpassword') };
  const root = setting('sslrootcert') === 'system' ? undefined : readFile(setting, 'sslrootcert', 'root.crt');
  if (mode === 'no-verify' || !(root || mode.startsWith('verify'))) return { ...identity, rejectUnauthorized: false };
  // Anyone can get a certificate from a public CA, so with those the name is always checked.
  if (!root) return { ...identity, rejectUnauthorized: true, ca: systemCertificates(env) };
  const verified = { ...identity, rejectUnauthorized: true, ca: root, crl: readFile(setting, 'sslcrl', 'root.crl') };
  return mode === 'verify-full' ? verified : { ...verified, checkServerIdentity: acceptAnyName };
}

function modeOf(given: URLSearchParams, setting: Setting): string {
  const ssl = given.get('ssl');
  const isSystem = setting('sslrootcert') === 'system';
  const asksForTls = isSystem || ['sslrootcert', 'sslcert', 'sslnegotiation'].some((name) => given.get(name));
  const mode =
    given.get('sslmode') ||
    (ssl && (MODE_OF_SSL[ssl] ?? 'verify-full')) ||
    setting('sslmode') ||
    (asksForTls ? 'verify-full' : 'prefer');
  if (!ATTEMPTS.has(mode))
    throw new UsageError('sslmode must be one of disable, allow, prefer, require, verify-ca and verify-full.');
  if (isSystem && mode !== 'verify-full')
    throw new UsageError('sslrootcert=system needs sslmode=verify-full, since anyone can get a certificate from a public CA.');
  return mode;
}

function isSocket(connectionString: string): boolean {
  try {
    return new pg.Client({ connectionString, ssl: false, sslnegotiation: 'postgres' }).host.startsWith('/');
  } catch {
    throw new UsageError('DATABASE_URL must look like postgres://USER:PASSWORD@HOST/DATABASE. Percent-encode / ? # and % in it.');
  }
}

export function targetOf(url: string, env: Environment): Target {
  const [, address, query = ''] = /^([^?]*)(?:\?(.*))?$/s.exec(url) as string[];
  const given = new URLSearchParams(query);
  const setting: Setting = (name) => given.get(name) || env[`PG${name.replace('_', '').toUpperCase()}`] || undefined;
  const kept = query.split('&').filter((part) => part && !WITHHELD.test(part));
  const connectionString = kept.length > 0 ? `${address}?${kept.join('&')}` : (address as string);
  const mode = isSocket(connectionString) ? 'disable' : modeOf(given, setting);
  const isDirect = setting('sslnegotiation') === 'direct' && mode !== 'disable';
  const mustBindChannel = setting('channel_binding') === 'require';
  return {
    config: { connectionString, sslnegotiation: isDirect ? 'direct' : 'postgres', enableChannelBinding: mustBindChannel },
    attempts: isDirect ? [true] : (ATTEMPTS.get(mode) as boolean[]),
    readTls: () => readTls(mode, setting, env),
    mustBindChannel,
  };
}
