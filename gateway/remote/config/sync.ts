// Tells the cloud what this gateway runs, sends the text that it lacks, and takes what it offers, until nothing is left.
import { messageOf } from '../../../shared/errors.ts';
import type { SiteDocument } from '../../../shared/site/document.ts';
import { CHUNK_BYTES, packDocument, type Sync, syncReplySchema } from '../../../shared/wire/config.ts';
import { sleep } from '../../clock/timers.ts';
import { documentInForce, documentOfFile } from '../../config/document-of.ts';
import { readSavedVersion } from '../../config/saved.ts';
import { isOnTrial } from '../../platform/install.ts';
import { collectGarbage } from '../../platform/memory.ts';
import { CallRefused } from '../../uplink/calls.ts';
import type { RemoteHost } from '../host.ts';
import { digestOf, type Standing } from './standing.ts';
import { saveVersion, takeOffer } from './take.ts';

/** A cloud that keeps asking gets no more than this for one nudge. */
const MAX_ROUNDS = 12;
const LOOK_EVERY_MS = 1000;

/** Returns why the cloud would not have it, or null. */
async function upload({ calls, stopping }: RemoteHost, hash: string, document: SiteDocument): Promise<string | null> {
  const packed = packDocument(document);
  try {
    for (let offset = 0; offset < packed.length; offset += CHUNK_BYTES) {
      const data = packed.subarray(offset, offset + CHUNK_BYTES);
      await calls.call('config.put', { hash, offset, bytes: packed.length }, { data, signal: stopping });
    }
    return null;
  } catch (error) {
    if (error instanceof CallRefused) return error.message;
    throw error;
  }
}

/** Another installation, or a restored one, numbers the same version differently. */
function renumber(host: RemoteHost, uid: string | null, version: number | undefined): void {
  const { origin, dataDir, id } = host.config();
  if (version === undefined || origin.cloud?.uid !== uid || origin.cloud.version === version) return;
  origin.cloud.version = version;
  try {
    if (readSavedVersion(dataDir, id)) saveVersion(host, origin.cloud);
  } catch (error) {
    host.log.warn(`Cannot save the configuration's new number: ${messageOf(error)}`);
  }
}

/** A release that may yet go back must save no configuration: the version before it might not read that. */
async function untilReleaseIsConfirmed({ timers, stopping }: RemoteHost): Promise<void> {
  while (isOnTrial() && !stopping.aborted) await sleep(timers, LOOK_EVERY_MS, stopping);
}

async function exchange(host: RemoteHost, standing: Standing): Promise<void> {
  let withheld: string | null = null;
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const [{ origin }, { file }, report] = [host.config(), standing, standing.report()];
    const body: Sync = { ...report, seq: ++standing.seq, digest: digestOf(report), withheld };
    const reply = await host.calls.call('config.sync', body, { signal: host.stopping });
    const { wants, running, offer } = syncReplySchema.parse(reply.body);
    withheld = null;
    // The reply is about a configuration that a reload has since replaced.
    if (digestOf(standing.report()) !== body.digest) continue;
    renumber(host, report.uid, running);
    if (wants)
      withheld = await upload(host, wants, wants === report.hash ? documentInForce(origin) : documentOfFile(file.read()));
    else if (offer && isOnTrial()) await untilReleaseIsConfirmed(host);
    else if (offer) await takeOffer(host, standing, offer);
    else return;
  }
}

/** Never rejects. The cloud nudges again while anything is left. */
export async function sync(host: RemoteHost, standing: Standing): Promise<void> {
  try {
    await exchange(host, standing);
  } catch (error) {
    if (!host.stopping.aborted) host.log.warn(`Cannot compare configurations with the cloud: ${messageOf(error)}`);
  }
  collectGarbage();
}
