import { formatTable } from '../../shared/text/table.ts';

export interface Figure {
  what: string;
  holdfast: number;
  /** The same measure of each peer, from the same run. */
  peers?: Record<string, number>;
  /** A target gives the direction that is better. Without one, less is better unless `moreIsBetter`. */
  atMost?: number;
  atLeast?: number;
  moreIsBetter?: boolean;
}

export interface Settings {
  /** How long a steady load is measured, after its warm-up. */
  seconds: number;
  /** Of outage, for the scenarios with a backlog. */
  hours: number;
  soakMinutes: number;
  /** How long billed bytes are counted. Sites that need longer for two of their cycles are left out. */
  billedMinutes: number;
  /** A regular expression for the billed sites' names. */
  sites?: string;
  /** A folder for a packet capture of each billed link. */
  capture?: string;
  /** Stored in the cloud, for the queries. */
  millionValues: number;
  progress(step: string): void;
}

const rounded = (value: number): string => Number(value.toPrecision(3)).toLocaleString('en-US', { maximumFractionDigits: 6 });

export function isMet({ holdfast, atMost, atLeast }: Figure): boolean | null {
  if (atMost === undefined && atLeast === undefined) return null;
  return holdfast <= (atMost ?? Number.POSITIVE_INFINITY) && holdfast >= (atLeast ?? Number.NEGATIVE_INFINITY);
}

/** How many times better Holdfast is than each peer. */
export function ratiosOf({
  holdfast,
  peers = {},
  atLeast,
  moreIsBetter = atLeast !== undefined,
}: Figure): Record<string, number> {
  return Object.fromEntries(
    Object.entries(peers).map(([peer, value]) => [peer, moreIsBetter ? holdfast / value : value / holdfast]),
  );
}

export function formatFigures(figures: Figure[]): string {
  const rows = figures.map((figure) => {
    const { what, holdfast, peers = {}, atMost, atLeast } = figure;
    const ratios = ratiosOf(figure);
    const bounds = [atLeast !== undefined && `>= ${rounded(atLeast)}`, atMost !== undefined && `<= ${rounded(atMost)}`];
    const bound = bounds.filter(Boolean).join(', ');
    const others = Object.entries(peers).map(
      ([peer, value]) => `${peer} ${rounded(value)} (${rounded(ratios[peer] as number)}x)`,
    );
    return [what, rounded(holdfast), bound ? `${bound} ${isMet(figure) ? 'met' : 'MISSED'}` : '', others.join('; ')];
  });
  return formatTable([['', 'HOLDFAST', 'TARGET', 'PEERS (HOW MANY TIMES BETTER HOLDFAST IS)'], ...rows]);
}
