// Goes the way to the cloud step by step, and stops at the first that fails.
import { lookup } from 'node:dns/promises';
import { constants, statSync } from 'node:fs';
import { isIP } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { codeOf, messageOf } from '../../shared/errors.ts';
import { clientId } from '../../shared/wire/topics.ts';
import type { CloudConfig } from '../config/load.ts';
import { readHeld } from '../credentials/held.ts';
import { connectToCloud, diagnoseFailure } from '../uplink/connect.ts';
import { mayUse } from './buses.ts';
import { type Finding, ok, problem, warning } from './finding.ts';

const CERTIFICATE_WARNING_DAYS = 30;
const ENROLL = 'Run `holdfast enroll` with the string from `holdfast-cloud gateway add` or `rotate`.';

function fileFindings({ tokenFile, caFile }: CloudConfig): Finding[] {
  const unreadable = [tokenFile, caFile].find((path) => path && !mayUse(path, constants.R_OK));
  if (unreadable)
    return [problem(unreadable === tokenFile ? 'token' : 'tls', `Cannot read ${unreadable}`, `Use sudo if it exists. ${ENROLL}`)];
  const isPublic = (statSync(tokenFile).mode & constants.S_IROTH) !== 0;
  return isPublic ? [warning('token', `Every user can read ${tokenFile}`, `chmod o-rwx ${tokenFile}`)] : [];
}

function certificateFinding(socket: TLSSocket): Finding {
  const days = Math.floor((Date.parse(socket.getPeerCertificate().valid_to) - Date.now()) / 86_400_000);
  const message = `The certificate is trusted, and valid for ${days} more days`;
  return days < CERTIFICATE_WARNING_DAYS ? warning('tls', message, "Renew the cloud's certificate.") : ok('tls', message);
}

export async function checkCloud(gateway: string, cloud: CloudConfig | null, dataDir: string): Promise<Finding[]> {
  if (!cloud) return [warning('cloud', 'None is configured, so readings only queue', ENROLL)];
  const findings = fileFindings(cloud);
  if (findings[0]?.level === 'problem') return findings;
  const { hostname, protocol } = new URL(cloud.url);
  const ending = new AbortController();
  try {
    if (!isIP(hostname.replace(/^\[|\]$/g, ''))) findings.push(ok('dns', `${hostname} is ${(await lookup(hostname)).address}`));
    const { password: token, ca } = readHeld(cloud, dataDir);
    const client = await connectToCloud({
      gateway,
      cloud,
      credentials: { token, ca },
      clientId: clientId(gateway, 'doctor'),
      signal: ending.signal,
    });
    if (protocol === 'mqtts:') findings.push(certificateFinding(client.stream as TLSSocket));
    findings.push(ok('token', `${cloud.url} accepts the token`));
  } catch (error) {
    const { check, cause, remedy } = diagnoseFailure(codeOf(error));
    findings.push(problem(check, `${cloud.url}: ${cause} (${messageOf(error)})`, remedy));
  } finally {
    ending.abort();
  }
  return findings;
}

/** For a request that came over the uplink, which proves the way. A second connection would only cost data. */
export async function checkCloudInUse(gateway: string, cloud: CloudConfig | null, dataDir: string): Promise<Finding[]> {
  if (!cloud) return checkCloud(gateway, cloud, dataDir);
  return [...fileFindings(cloud), ok('cloud', `Connected to ${cloud.url}: this request came that way`)];
}
