// The subcommands of `gateway` that renew tokens and tell of them.
import type { Command } from 'commander';
import { UsageError } from '../../shared/errors.ts';
import { gatewayIdSchema } from '../../shared/ids.ts';
import { examples, parsedBy, printResult } from '../../shared/process/command-line.ts';
import { formatTable } from '../../shared/text/table.ts';
import type { Database } from '../platform/db/database.ts';
import { tagSchema } from '../platform/tags.ts';
import { listTokens, type TokenStatus, tokenStatus } from '../remote/credentials/token-status.ts';
import { describeRenewal, REFUSALS } from '../remote/credentials/words.ts';
import { whilePending, withDatabase } from './database.ts';
import { actor, cloudCommand, type DatabaseOptions, listParsedBy } from './options.ts';

interface RenewOptions extends DatabaseOptions {
  tag?: string[];
  all?: boolean;
  wait?: boolean;
}

const MAX_WAIT_MS = 120_000;

/** Of a renewal that has ended. A rotation ends one too, with a token that nobody has used. */
const outcomeOf = ({ first_used_at }: TokenStatus): string =>
  first_used_at ? 'done' : 'not done: its token was rotated meanwhile';

function listed(tokens: TokenStatus[], idle: (token: TokenStatus) => string | null = () => null): string {
  const table = formatTable([
    ['GATEWAY', 'LINK', 'ISSUED', 'SIGNS', 'RENEWAL'],
    ...tokens.map((token) => [
      ...[token.gateway, token.link, token.issued_at?.toISOString() ?? 'by 0.1.0', token.signs_frames ? 'yes' : 'no'],
      token.cannot_renew ? `not possible: ${token.cannot_renew}` : (describeRenewal(token) ?? idle(token)),
    ]),
  ]);
  const notes = tokens.flatMap(({ gateway, link, refusal }) => {
    if (!refusal) return [];
    const { cause, remedy } = REFUSALS[refusal.reason];
    return `${gateway}, at ${refusal.at.toISOString()}: ${cause}${link === 'token_refused' ? ` ${remedy}` : ''}`;
  });
  return [table, notes.join('\n')].filter(Boolean).join('\n\n');
}

async function renew(db: Database, ids: string[], options: RenewOptions): Promise<void> {
  const { renewGateway, renewGateways } = await import('../remote/credentials/renewal.ts');
  const { tag: tags = [], all = false, wait } = options;
  const only = ids.length === 1 && tags.length === 0 && !all && ids[0];
  const asked = await db.transaction(async (tx) =>
    only ? [await renewGateway(tx, only, actor())] : renewGateways(tx, { gateways: ids, tags, all }, actor()),
  );
  const look = (): Promise<TokenStatus[]> => listTokens(db, { ids: asked.map(({ gateway }) => gateway) });
  const awaited = new Set(asked.filter(({ link, renewal }) => link === 'online' && renewal).map(({ gateway }) => gateway));
  // A gateway is offline for a moment between its old token and its new.
  const isReconnecting = ({ link, first_used_at }: TokenStatus): boolean =>
    first_used_at !== null && link !== 'online' && link !== 'revoked';
  const isUnderWay = (token: TokenStatus): boolean =>
    awaited.has(token.gateway) && (token.renewal ? token.renewal !== 'failed' : isReconnecting(token));
  const tokens = wait ? await whilePending(look, (seen) => seen.some(isUnderWay), MAX_WAIT_MS) : asked;
  const isLeft = ({ renewal, cannot_renew, first_used_at }: TokenStatus): boolean =>
    !!(renewal || cannot_renew || !first_used_at);
  printResult(options, tokens, () => listed(tokens, outcomeOf));
  if (wait && tokens.some(isLeft)) process.exitCode = 1;
  else if (!wait && !options.json) console.error('\nTo follow it: holdfast-cloud gateway tokens');
}

export function addTokenSubcommands(gateway: Command): void {
  cloudCommand(gateway, 'renew', 'have gateways replace their tokens over the link, with no visit')
    .argument('[ids...]', 'their ids', listParsedBy(gatewayIdSchema))
    .option('--tag <tags...>', 'and those that have any of these tags', listParsedBy(tagSchema))
    .option('--all', 'every gateway')
    .option('--wait', 'until those that are online have done it; exit 0 only if all have')
    .addHelpText('after', examples('holdfast-cloud gateway renew pump-07 --wait', 'holdfast-cloud gateway renew --tag north'))
    .action((ids: string[], options: RenewOptions) => {
      if (ids.length === 0 && !options.tag && !options.all) throw new UsageError('Name the gateways, or give --tag or --all.');
      return withDatabase(options, (db) => renew(db, ids, options));
    });
  cloudCommand(gateway, 'tokens', 'show the age of tokens, their renewals, and why one is refused')
    .argument('[id]', 'only this gateway', parsedBy(gatewayIdSchema))
    .option('--tag <tags...>', 'only those that have any of these tags', listParsedBy(tagSchema))
    .action(async (id: string | undefined, options: DatabaseOptions & { tag?: string[] }) => {
      const tokens = await withDatabase(options, async (db) =>
        id ? [await tokenStatus(db, id)] : listTokens(db, { tags: options.tag }),
      );
      printResult(options, tokens, () => listed(tokens));
    });
  cloudCommand(gateway, 'readmit', 'let in a refused gateway that has lost its renewed token, or has gone back to 0.1.0')
    .argument('<id>', 'its id', parsedBy(gatewayIdSchema))
    .action(async (id: string, options: DatabaseOptions) => {
      const { readmitGateway } = await import('../remote/credentials/renewal.ts');
      const token = await withDatabase(options, (db) => db.transaction((tx) => readmitGateway(tx, id, actor())));
      printResult(options, token, () => `Readmitted ${id}. It gets in at its next attempt, which may be an hour away.`);
    });
}
