// Writes an enrolment into the configuration and the files beside it.
import { existsSync, mkdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, parse, resolve } from 'node:path';
import { type Document, isMap, isSeq, type YAMLMap } from 'yaml';
import * as z from 'zod';
import { YamlFile } from '../../shared/config/yaml-file.ts';
import { decodeEnrolment } from '../../shared/enrolment.ts';
import { codeOf, UsageError } from '../../shared/errors.ts';
import { type Permission, permissionsSchema } from '../../shared/site/permissions.ts';
import { parseAsTyped } from './document-of.ts';
import { findDataDir } from './file.ts';
import { isRoot, replaceFile } from './replace-file.ts';
import { versionPath } from './saved.ts';

export interface Enrolled {
  id: string;
  url: string;
  config: string;
  token_file: string;
  ca_file: string | null;
  /** The ids that were made from the gateway's former id, and so name other devices from now on. */
  former_device_ids: string[];
  /** The former id, if the cloud had set a configuration for it. That does not count under the new one. */
  configured_as: string | null;
  /** What the file now lets the cloud do. */
  remote: string[];
}

function readDocument(path: string): Document {
  const text = existsSync(path) ? readFileSync(path, 'utf8').replace(/\r\n?/g, '\n') : '';
  const file = new YamlFile(path, text);
  file.parse([], z.object({}, 'must hold settings such as "id: pump-07"').nullish());
  file.throwIfInvalid();
  return parseAsTyped(text);
}

/** A gateway that was enrolled before, as under 0.1.0, has agreed to nothing, and a new token does not change that. */
function allowRemote(document: Document, isFirst: boolean, allowed: Permission[]): string[] {
  const granted = [...(isFirst && !document.has('remote') ? ['diagnose', 'configure'] : []), ...allowed];
  if (granted.length > 0 && !isMap(document.get('remote'))) document.set('remote', document.createNode({}, { flow: true }));
  for (const name of granted) document.setIn(['remote', name], 'true');
  return Object.keys(permissionsSchema.shape).filter((name) => /^true$/i.test(String(document.getIn(['remote', name]))));
}

function writeEnrolment(config: string, enrolment: string, force: boolean, allowed: Permission[]): Enrolled {
  const { id, url, token, ca } = decodeEnrolment(enrolment);
  const { dir: folder, name } = parse(config);
  const document = readDocument(config);
  const [formerId, formerToken] = [document.get('id'), document.getIn(['cloud', 'token_file'])];
  const wasEnrolled = Boolean(formerToken) && existsSync(resolve(folder, String(formerToken)));
  const changesId = formerId && formerId !== id && wasEnrolled;
  const devices = document.get('devices');
  const former_device_ids = (changesId && isSeq(devices) ? devices.items : [])
    .filter((device) => isMap(device) && !device.has('id'))
    .map((device) => `${formerId}.${(device as YAMLMap).get('name')}`);
  if (changesId && !force) {
    throw new UsageError(
      `This gateway is enrolled as ${formerId}, and the string is for ${id}. Its queued records would go to ${id}. If you mean that, add --force.`,
    );
  }

  const hadCloudVersion = changesId && existsSync(versionPath(findDataDir(config)));

  // Two configurations in one folder must not share a token.
  const prefix = name === 'gateway' ? '' : `${name}.`;
  const [tokenFile, caFile] = [`${prefix}token`, `${prefix}ca.pem`];
  document.set('id', id);
  if (!existsSync(config) && !config.startsWith('/etc/')) document.set('data_dir', `${prefix}data`);
  if (!isMap(document.get('cloud'))) document.set('cloud', document.createNode({}));
  if (!ca && document.getIn(['cloud', 'url']) !== url) document.deleteIn(['cloud', 'ca_file']);
  document.setIn(['cloud', 'url'], url);
  document.setIn(['cloud', 'token_file'], tokenFile);
  if (ca) document.setIn(['cloud', 'ca_file'], caFile);
  const remote = allowRemote(document, !wasEnrolled, allowed);

  mkdirSync(folder, { recursive: true });
  // Written by root, the token is for the service's user, who owns the folder or is in its group.
  const { uid, gid } = statSync(folder);
  replaceFile(join(folder, tokenFile), `${token}\n`, { uid, gid, mode: isRoot() && uid === 0 && gid !== 0 ? 0o640 : 0o600 });
  if (ca) replaceFile(join(folder, caFile), ca, { uid, gid, mode: 0o644 });
  const [target, access] = existsSync(config) ? [realpathSync(config), statSync(config)] : [config, { uid, gid, mode: 0o644 }];
  replaceFile(target, document.toString({ lineWidth: 0 }), access);
  return {
    id,
    url,
    config,
    token_file: join(folder, tokenFile),
    ca_file: ca && join(folder, caFile),
    configured_as: hadCloudVersion ? String(formerId) : null,
    former_device_ids,
    remote,
  };
}

export function enroll(configPath: string, enrolment: string, force: boolean, allowed: Permission[] = []): Enrolled {
  const config = resolve(configPath);
  try {
    return writeEnrolment(config, enrolment, force, allowed);
  } catch (error) {
    if (codeOf(error) !== 'EACCES') throw error;
    throw new Error(`No permission to write in ${dirname(config)}. Run this with sudo, or name another file with --config.`);
  }
}
