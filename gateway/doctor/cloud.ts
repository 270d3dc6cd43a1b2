// Goes the way to the cloud step by step, and stops at the first that fails.
import { lookup } from 'node:dns/promises';
import { constants, statSync } from 'node:fs';
import { isIP } from 'node:net';
import type { DetailedPeerCertificate, TLSSocket } from 'node:tls';
import type { MqttClient } from 'mqtt';
import { codeOf, messageOf } from '../../shared/errors.ts';
import { clientId } from '../../shared/wire/topics.ts';
import type { CloudConfig } from '../config/load.ts';
import { type Held, readHeld, tokensOf } from '../credentials/held.ts';
import type { Status } from '../status/status.ts';
import { connectToCloud, diagnoseFailure, isTokenRefused, REFUSAL, REFUSAL_REMEDY } from '../uplink/connect.ts';
import { mayUse } from './buses.ts';
import { type Finding, isHealthy, ok, problem, warning } from './finding.ts';

const CERTIFICATE_WARNING_DAYS = 30;
const ENROLL = 'Run `holdfast enroll` with the string from `holdfast-cloud gateway add` or `rotate`.';

function fileFindings({ tokenFile, caFile }: CloudConfig): Finding[] {
  const unreadable = [tokenFile, caFile].find((path) => path && !mayUse(path, constants.R_OK));
  if (unreadable)
    return [problem(unreadable === tokenFile ? 'token' : 'tls', `Cannot read ${unreadable}`, `Use sudo if it exists. ${ENROLL}`)];
  const isPublic = (statSync(tokenFile).mode & constants.S_IROTH) !== 0;
  return isPublic ? [warning('token', `Every user can read ${tokenFile}`, `chmod o-rwx ${tokenFile}`)] : [];
}

/** A chain holds only as long as each certificate in it. */
export function certificateFinding(leaf: DetailedPeerCertificate): Finding {
  const chain = new Set([leaf]);
  // A root is its own issuer.
  for (const { issuerCertificate } of chain) if (issuerCertificate) chain.add(issuerCertificate);
  const endMs = Math.min(...[...chain].map(({ valid_to }) => Date.parse(valid_to)));
  const days = Math.floor((endMs - Date.now()) / 86_400_000);
  const message = `The certificate is trusted, and valid for ${days} more days`;
  if (days >= CERTIFICATE_WARNING_DAYS) return ok('tls', message);
  return endMs < Date.parse(leaf.valid_to)
    ? warning('tls', `${message}, when its CA expires`, 'Replace the CA before then: see `holdfast-cloud ca --help`.')
    : warning('tls', message, "Renew the cloud's certificate.");
}

/** With each token that the daemon would try. A restored cloud takes an earlier one. */
async function connectAsDaemon(gateway: string, cloud: CloudConfig, held: Held, signal: AbortSignal): Promise<MqttClient> {
  let refusal: unknown;
  for (const token of tokensOf(held, held.password)) {
    const credentials = { token, ca: held.ca };
    try {
      return await connectToCloud({ gateway, cloud, credentials, clientId: clientId(gateway, 'doctor'), signal });
    } catch (error) {
      if (!isTokenRefused(error)) throw error;
      refusal = error;
    }
  }
  throw refusal;
}

export async function checkCloud(gateway: string, cloud: CloudConfig | null, dataDir: string): Promise<Finding[]> {
  if (!cloud) return [warning('cloud', 'None is configured, so readings only queue', ENROLL)];
  const findings = fileFindings(cloud);
  if (findings[0]?.level === 'problem') return findings;
  const { hostname, protocol } = new URL(cloud.url);
  const ending = new AbortController();
  try {
    if (!isIP(hostname.replace(/^\[|\]$/g, ''))) findings.push(ok('dns', `${hostname} is ${(await lookup(hostname)).address}`));
    const client = await connectAsDaemon(gateway, cloud, readHeld(cloud, dataDir), ending.signal);
    if (protocol === 'mqtts:') findings.push(certificateFinding((client.stream as TLSSocket).getPeerCertificate(true)));
    findings.push(ok('token', `${cloud.url} accepts the token`));
  } catch (error) {
    const { check, cause, remedy } = diagnoseFailure(codeOf(error));
    findings.push(problem(check, `${cloud.url}: ${cause} (${messageOf(error)})`, remedy));
  } finally {
    ending.abort();
  }
  return findings;
}

/** Our own connection proves less than the daemon's: an existing broker takes a password whose token the cloud refuses. */
export function withDaemonLink(findings: Finding[], { running, link }: Pick<Status, 'running' | 'link'>): Finding[] {
  if (!running || link.state !== 'disconnected' || !link.problem || !isHealthy(findings)) return findings;
  const reload = 'To have it try again at once: sudo systemctl reload holdfast.';
  if (!link.problem.startsWith(REFUSAL))
    return [...findings, warning('link', `The daemon is not connected. At its last attempt: ${link.problem}`, reload)];
  return [
    ...findings.filter(({ check, level }) => check !== 'token' || level !== 'ok'),
    problem('token', `The password is accepted, but ${REFUSAL} at the daemon's last attempt`, `${reload} ${REFUSAL_REMEDY}`),
  ];
}

/** For a request that came over the uplink, which proves the way. A second connection would only cost data. */
export async function checkCloudInUse(gateway: string, cloud: CloudConfig | null, dataDir: string): Promise<Finding[]> {
  if (!cloud) return checkCloud(gateway, cloud, dataDir);
  return [...fileFindings(cloud), ok('cloud', `Connected to ${cloud.url}: this request came that way`)];
}
