import 'reflect-metadata';
import { createPrivateKey, KeyObject, randomBytes, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import type { TlsIdentity } from '../mqtt/transport.ts';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
/**
 * A board without a battery may boot in 1970, and a gateway in the field cannot be visited for a new certificate. rustls
 * and Firefox refuse any earlier date. Neither end comes from our clock, which may be wrong.
 */
const VALIDITY = { notBefore: new Date('1970-01-01T00:00:00Z'), notAfter: new Date('2199-12-31T00:00:00Z') };
const DNS_LABEL = /^(?!-)[\w-]{1,63}(?<!-)$/;

function newKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
}

function identityOf(certificate: x509.X509Certificate, key: webcrypto.CryptoKey): TlsIdentity {
  return { cert: `${certificate.toString('pem')}\n`, key: String(KeyObject.from(key).export({ type: 'pkcs8', format: 'pem' })) };
}

function signingKeyOf({ key }: TlsIdentity): Promise<webcrypto.CryptoKey> {
  const der = createPrivateKey(key).export({ type: 'pkcs8', format: 'der' });
  return webcrypto.subtle.importKey('pkcs8', der, ALGORITHM, true, ['sign']);
}

async function selfSigned(name: string | x509.Name, keys: webcrypto.CryptoKeyPair): Promise<TlsIdentity> {
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    ...VALIDITY,
    name,
    keys,
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return identityOf(certificate, keys.privateKey);
}

export async function createAuthority(): Promise<TlsIdentity> {
  return selfSigned(`CN=Holdfast CA ${randomBytes(4).toString('hex')}`, await newKeys());
}

/** 0.1.0 made certificates that start on 31 December 1969. */
export function startsTooEarly({ cert }: TlsIdentity): boolean {
  return new x509.X509Certificate(cert).notBefore < VALIDITY.notBefore;
}

/** A new certificate for the same name and key, so whoever trusts the old one trusts all that this one issues. */
export async function renewAuthority(authority: TlsIdentity): Promise<TlsIdentity> {
  const { subjectName, publicKey } = new x509.X509Certificate(authority.cert);
  return selfSigned(subjectName, {
    publicKey: await publicKey.export(ALGORITHM, ['verify']),
    privateKey: await signingKeyOf(authority),
  });
}

/** Firefox gives up at the first name that is not well formed, such as a container's all-digit one, so those go last. */
function inSafeOrder(names: string[]): string[] {
  const isWellFormed = (name: string): boolean =>
    isIP(name) !== 0 || (name.split('.').every((label) => DNS_LABEL.test(label)) && !/(^|\.)\d+$/.test(name));
  const relative = [...new Set(names.map((name) => name.replace(/\.$/, '')))];
  return [...relative.filter(isWellFormed), ...relative.filter((name) => !isWellFormed(name))];
}

/** `names` are host names and IP addresses. */
export async function issueServerCertificate(authority: TlsIdentity, names: string[]): Promise<TlsIdentity> {
  const keys = await newKeys();
  const issuer = new x509.X509Certificate(authority.cert);
  const certificate = await x509.X509CertificateGenerator.create({
    ...VALIDITY,
    subject: 'CN=Holdfast cloud',
    issuer: issuer.subjectName,
    publicKey: keys.publicKey,
    signingKey: await signingKeyOf(authority),
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension(inSafeOrder(names).map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value }))),
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
    ],
  });
  return identityOf(certificate, keys.privateKey);
}
