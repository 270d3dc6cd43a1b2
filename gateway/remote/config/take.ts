// Fetches a version that the cloud offers, checks it, tries it, and keeps it or goes back.
import { dirname } from 'node:path';
import { YamlFile } from '../../../shared/config/yaml-file.ts';
import { messageOf, UsageError } from '../../../shared/errors.ts';
import { checkDocument, serialPortsOf } from '../../../shared/site/check-document.ts';
import { documentHash, type SiteDocument, type SiteSettings } from '../../../shared/site/document.ts';
import { filesIn } from '../../../shared/site/files.ts';
import { formatSize } from '../../../shared/text/units.ts';
import { type Offer, unpackDocument } from '../../../shared/wire/config.ts';
import { documentInForce } from '../../config/document-of.ts';
import { type Config, loadFile, settingsOf, withSettings } from '../../config/load.ts';
import { type CloudVersion, type Origin, sourceOf } from '../../config/origin.ts';
import { forgetCloudVersion, type SavedVersion, versionPath } from '../../config/saved.ts';
import { replaceFile } from '../../outbox/files.ts';
import { CallRefused } from '../../uplink/calls.ts';
import type { RemoteHost } from '../host.ts';
import type { Standing } from './standing.ts';
import { judgeTrial, untilPolled, type Verdict } from './trial.ts';

const MAX_TRIALS = 3;
/** A version that raises the data budget must get through when the budget is spent. */
const ALWAYS_FITS_BYTES = 16_384;

export function saveVersion(host: RemoteHost, { uid, version, hash, fileHash, read }: CloudVersion): void {
  const { dataDir, id } = host.config();
  const saved: SavedVersion = { gateway: id, uid, version, hash, fileHash, document: read() };
  replaceFile(versionPath(dataDir), JSON.stringify(saved));
}

async function download({ calls, allowance, stopping }: RemoteHost, { uid, bytes }: Offer): Promise<SiteDocument> {
  const refusal = bytes > ALWAYS_FITS_BYTES && allowance.refusalOf(bytes);
  if (refusal) throw new UsageError(refusal);
  let packed = Buffer.alloc(0);
  while (packed.length < bytes) {
    const { data } = await calls.call('config.get', { uid, offset: packed.length }, { signal: stopping });
    if (data.length === 0) break;
    packed = Buffer.concat([packed, data]);
  }
  return unpackDocument(packed);
}

function fileOnDisk({ path }: Config): Config {
  try {
    return loadFile(path);
  } catch (error) {
    // Not the message itself, which may quote the file's local part.
    if (!(error instanceof UsageError)) throw error;
    throw new UsageError("the gateway's own file is not valid just now, as if someone is editing it. `holdfast check` says why");
  }
}

function checkRoom(host: RemoteHost, { outbox: { maxBytes } }: SiteSettings): void {
  const { used_bytes } = host.status().outbox;
  if (maxBytes < Math.min(used_bytes, host.config().outbox.maxBytes) && (host.calls.link?.hasBacklog() ?? true))
    throw new UsageError(
      `outbox.max_size is less than the ${formatSize(used_bytes)} that is in use, and readings are still queued`,
    );
}

/** Returns why it is not in force, or null. */
async function putInForce(host: RemoteHost, settings: SiteSettings, origin: Origin): Promise<string | null> {
  try {
    await host.reload(() => withSettings(host.config(), settings, origin));
    return host.config().origin === origin ? null : (host.status().config_error ?? 'the daemon is stopping');
  } catch (error) {
    return messageOf(error);
  }
}

/** The rename in here is the one moment at which the new version takes the old one's place on disk. */
function confirm(host: RemoteHost, origin: Origin, cloud: CloudVersion): void {
  // A rollback to what the file says hands the site back to its file.
  if (cloud.hash === origin.file.hash) {
    forgetCloudVersion(host.config().dataDir);
    origin.cloud = null;
  } else saveVersion(host, cloud);
  origin.isTrial = false;
}

async function tryVersion(host: RemoteHost, settings: SiteSettings, trial: Origin, cloud: CloudVersion): Promise<Verdict> {
  const before = { status: host.status(), devices: host.config().devices };
  const failure = await putInForce(host, settings, trial);
  if (failure) return { state: 'went_back', reason: `it could not be applied: ${failure}` };
  const verdict = await judgeTrial(host, trial, before);
  try {
    if (verdict.state === 'running') confirm(host, trial, cloud);
    return verdict;
  } catch (error) {
    return { state: 'went_back', reason: `it could not be saved: ${messageOf(error)}` };
  }
}

/** Throws UsageError to refuse it. Returns without an outcome where the cloud must first hear of a change at the site. */
async function take(host: RemoteHost, standing: Standing, offer: Offer, trials: number): Promise<void> {
  const { log, stopping } = host;
  const config = host.config();
  const { origin, remote } = config;
  if (!remote.configure) throw new UsageError("the gateway's file does not have remote.configure: true");
  await untilPolled(host);
  const document = await download(host, offer);
  const [own, running] = [fileOnDisk(config), settingsOf(config, documentInForce(origin))];
  const { file } = own.origin;
  const isUnreported = file.hash !== standing.file.hash;
  standing.file = file;
  if (isUnreported) return;
  // Before the check, which can itself take more memory than the box has.
  if (!standing.note(offer, 'trying', null, trials + 1)) throw new UsageError('the gateway cannot write to its disk');
  const { site } = await checkDocument(document, {
    name: `version ${offer.version}`,
    gatewayId: config.id,
    ports: filesIn(dirname(config.path)),
    knownPorts: [...serialPortsOf(own), ...serialPortsOf(running)],
    running,
    mayChangeWrites: remote.commands,
  });
  checkRoom(host, site);
  if (stopping.aborted || host.config().origin !== origin) return void standing.note(offer, 'trying', null, trials);

  log.info(`Trying version ${offer.version} of the configuration, from the cloud`);
  const hash = documentHash(new YamlFile('configuration', document.text), document.profiles);
  const cloud = { ...sourceOf(hash, document), uid: offer.uid, version: offer.version, fileHash: file.hash };
  const trial = { file, cloud, isTrial: true, problem: null, setback: null };
  const { state, reason } = await tryVersion(host, site, trial, cloud);
  if (state !== 'running' && stopping.aborted) return;
  if (state === 'trying') return void standing.note(offer, 'trying', null, trials);
  standing.note(offer, state, reason);
  if (state === 'running') return log.info(`Confirmed version ${offer.version} of the configuration`);
  log.warn(`Going back from version ${offer.version} of the configuration: ${reason}`);
  await putInForce(host, running, origin);
}

export async function takeOffer(host: RemoteHost, standing: Standing, offer: Offer): Promise<void> {
  const trials = standing.attempt?.uid === offer.uid ? standing.attempt.trials : 0;
  try {
    if (trials < MAX_TRIALS) await take(host, standing, offer, trials);
    else standing.note(offer, 'went_back', `the gateway stopped during each of ${trials} trials`);
  } catch (error) {
    // The cloud has withdrawn it.
    if (error instanceof CallRefused) return;
    if (!(error instanceof UsageError)) throw error;
    standing.note(offer, 'refused', error.message);
    host.log.warn(`Refused version ${offer.version} of the configuration: ${error.message}`);
  }
  standing.announce();
}
