// Certificates that the operator brings.
import { X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import { messageOf, UsageError } from '../../../shared/errors.ts';
import { readUserFile } from '../../../shared/process/user-file.ts';
import type { TlsIdentity } from '../mqtt/transport.ts';

function readCertificates(path: string): X509Certificate[] {
  const blocks = readUserFile(path).match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  if (!blocks) throw new UsageError(`${path} holds no certificate in PEM form.`);
  return blocks.map((block) => new X509Certificate(block));
}

/** Only the certificates: a private key kept in the same file must not travel to gateways. */
export function readTrusted(path: string): string {
  return readCertificates(path).join('');
}

/** `ca` is the chain's root when the file includes it, and null when gateways must know it already. */
export function readIdentity(certFile: string, keyFile: string): TlsIdentity & { ca: string | null } {
  const chain = readCertificates(certFile);
  const identity = { cert: chain.join(''), key: readUserFile(keyFile) };
  try {
    createSecureContext(identity);
  } catch (error) {
    throw new UsageError(`${keyFile} is not the unencrypted key of ${certFile}: ${messageOf(error)}`);
  }
  return { ...identity, ca: chain.find(({ issuer, subject }) => issuer === subject)?.toString() ?? null };
}
