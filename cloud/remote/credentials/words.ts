// What the CLI and the console say of tokens and of the CA.
import type { CaStatus } from './ca-status.ts';
import type { TokenStatus } from './token-status.ts';

type Reason = NonNullable<TokenStatus['refusal']>['reason'];

export const REFUSALS: Record<Reason, { cause: string; remedy: string }> = {
  rotated: {
    cause: 'A token that has been rotated was offered.',
    remedy: 'Enrol the gateway with the string from the last rotation, or rotate again for a new one.',
  },
  renewed: {
    cause: 'A token that has since been renewed was offered.',
    remedy:
      'If its data directory was emptied or restored from an image, readmit it. If not, someone else has its token: rotate it.',
  },
  unknown: {
    cause: 'A token that this cloud does not know was offered. Anyone who knows the id can do that.',
    remedy:
      'If the cloud was restored from a backup, or the token file is damaged, rotate the token and enrol the gateway again.',
  },
  unproved: {
    cause: 'Holdfast 0.1.0 connected in its name through the broker, and that version cannot prove its token.',
    remedy: 'If you put that version there, upgrade it or readmit it. If not, change its password in the broker.',
  },
};

export function mayReadmit({ link, refusal }: { link: string; refusal: { reason: Reason } | null }): boolean {
  return link === 'token_refused' && (refusal?.reason === 'renewed' || refusal?.reason === 'unproved');
}

export function describeRenewal({ renewal, renewal_failure }: Pick<TokenStatus, 'renewal' | 'renewal_failure'>): string | null {
  if (renewal === 'failed') return `failed, because ${renewal_failure}`;
  return (
    renewal && { waiting: 'waiting for the gateway', changing: 'the gateway has made a token, and is yet to use it' }[renewal]
  );
}

type Progress = Pick<CaStatus, 'step' | 'is_own' | 'not_ready'> & Record<'in_use' | 'old' | 'new', { sha256: string }[]>;

/** The step does not tell, since an operator installs a certificate of their own before or after it. */
export function caInUse(progress: Progress): 'old' | 'new' | null {
  const { in_use } = progress;
  const isInUse = (ca: 'old' | 'new'): boolean =>
    in_use.length > 0 && in_use.every((used) => progress[ca].some(({ sha256 }) => sha256 === used.sha256));
  return (['old', 'new'] as const).find(isInUse) ?? null;
}

/** Where the replacement of the CA stands. */
export function describeCaStep(progress: Progress): string {
  const { step, is_own, not_ready } = progress;
  const inUse = caInUse(progress);
  const use = inUse ? `the ${inUse} one is in use` : '`serve` last ran with neither of them alone';
  const behind = not_ready === 1 ? '1 gateway' : `${not_ready} gateways`;
  const unready = not_ready > 0 ? `${behind} may not trust the new CA yet.` : 'Every gateway trusts the new CA.';
  const leftOver = (ca: string): string =>
    not_ready > 0 ? ` Yet to drop the ${ca} one, or to be given the other: ${behind}.` : '';
  if (step === 'prepared') return `Prepared: gateways are asked to trust both CAs, and ${use}. ${unready}`;
  if (step === 'finished') return `Finished: gateways are asked to trust only the new CA.${leftOver('old')}`;
  if (step === 'cancelled') return `Cancelled: gateways are asked to trust only the old CA.${leftOver('new')}`;
  if (step === null) return 'The CA has never been replaced.';
  const next = is_own
    ? use
    : 'now give every replica, or your broker, a certificate from the new CA, and restart `serve` with that CA alone';
  return `Switched: ${inUse === 'new' ? 'the new CA is in use' : next}. Gateways still trust the old one too. ${unready}`;
}
