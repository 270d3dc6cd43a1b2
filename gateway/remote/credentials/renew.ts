// One try at a new token or a new CA. Each returns whether there is nothing more to do.
import { messageOf } from '../../../shared/errors.ts';
import { hashToken, newToken } from '../../../shared/secrets.ts';
import {
  CA_TOPIC,
  type CaState,
  caAnswerSchema,
  certificateIds,
  certificatesIn,
  joinCertificates,
  TOKEN_TOPIC,
  tokenAnswerSchema,
} from '../../../shared/wire/credentials.ts';
import { sealHash } from '../../../shared/wire/proof.ts';
import { CallRefused } from '../../uplink/calls.ts';
import type { RemoteHost } from '../host.ts';

const NOT_ALLOWED = 'its file does not have remote.configure: true';

/** On disk before the cloud hears of it. */
function nextToken({ credentials, config }: RemoteHost): string {
  if (!config().remote.configure) throw new Error(NOT_ALLOWED);
  const held = credentials.held();
  // The last one is still there if the disk failed just as it came into use.
  const next = held.next && held.next !== credentials.token ? held.next : newToken('hfg');
  credentials.save({ next, tokens: [...new Set([credentials.token, ...held.tokens])] });
  return next;
}

export async function renewToken(host: RemoteHost): Promise<boolean> {
  const { credentials, calls, stopping: signal } = host;
  const { token } = credentials;
  let next: string;
  try {
    next = nextToken(host);
  } catch (error) {
    await calls.call(TOKEN_TOPIC, { failure: messageOf(error).slice(0, 300) }, { signal });
    throw error;
  }
  const data = sealHash(hashToken(token), hashToken(next));
  const reply = await calls.call(TOKEN_TOPIC, {}, { data, signal }).catch((error: unknown) => {
    if (error instanceof CallRefused && credentials.token !== token) return null;
    throw error;
  });
  const answer = reply && tokenAnswerSchema.parse(reply.body);
  if (answer === 'unwanted') return true;
  if (answer === 'spent' && credentials.held().next === next) credentials.save({ next: null });
  if (answer !== 'taken') return false;
  await credentials.attempt({ token: next });
  return credentials.token === next;
}

/** It trusts what the cloud names only once it has connected trusting nothing else. So no answer can strand it. */
export async function replaceCa(host: RemoteHost, report: (change: Partial<CaState>) => void): Promise<boolean> {
  const { credentials, calls, log, stopping: signal } = host;
  const wanted = joinCertificates(caAnswerSchema.parse((await calls.call(CA_TOPIC, {}, { signal })).body) ?? '');
  const sorted = (pem: string): string => certificatesIn(pem).sort().join('');
  const isDone = (): boolean => sorted(credentials.held().ca ?? '') === sorted(wanted);
  const { remote, cloud } = host.config();
  if (wanted && !isDone() && cloud?.url.startsWith('mqtts:')) {
    report({ heard: certificateIds(wanted) });
    if (!remote.configure) throw new Error(NOT_ALLOWED);
    await credentials.attempt({ ca: wanted });
    if (!isDone()) {
      log.warn(`Keeping the CA that works. With the one that the cloud names, ${credentials.caFailure}`);
      report({ failure: credentials.caFailure?.slice(0, 300) });
      return false;
    }
    log.info('The CA has been replaced');
  }
  report({ trusts: certificateIds(credentials.held().ca ?? ''), heard: undefined, failure: undefined });
  return true;
}
