import { type Command, Option } from 'commander';
import { UsageError } from '../../shared/errors.ts';
import { gatewayIdSchema } from '../../shared/ids.ts';
import { examples, parsedBy, printResult } from '../../shared/process/command-line.ts';
import { UNTIL_ENROLLED } from '../../shared/text/gateways.ts';
import { formatTable } from '../../shared/text/table.ts';
import { LINK_STATES } from '../platform/link-state.ts';
import { gatewayKeyOf } from '../platform/lookup.ts';
import { tagSchema } from '../platform/tags.ts';
import { addLabelledGateway, type LabelChange, labelChangeSchema, labelGateway } from '../registry/gateway-labels.ts';
import { type GatewayFilter, gatewayDetail, listGateways, PROBLEMS } from '../registry/gateway-status.ts';
import { changeGateway, revokeGateway, rotateGateway } from '../registry/gateways.ts';
import { markLossesSeen } from '../registry/losses.ts';
import { settingsStatus } from '../settings/settings.ts';
import { clockOf, withDatabase } from './database.ts';
import { describeGateway, labelFacts, listedGateways, lossWithReasons } from './gateway-text.ts';
import { addTokenSubcommands } from './gateway-tokens.ts';
import { actor, cloudCommand, type DatabaseOptions, listParsedBy, publicUrlOption } from './options.ts';

interface LabelOptions extends DatabaseOptions, Pick<LabelChange, 'name' | 'timezone'> {
  tag?: string[];
  removeTag?: string[];
}

interface EnrolOptions extends LabelOptions {
  publicUrl?: string;
  caFile?: string;
}

const gatewayId = parsedBy(gatewayIdSchema);

function withLabelOptions(command: Command): Command {
  const { name, timezone } = labelChangeSchema.shape;
  return command
    .option('--name <text>', 'what people call the site', parsedBy(name))
    .option('--tag <tags...>', 'add these tags, by which rollouts and fleet rules find it', listParsedBy(tagSchema))
    .option('--timezone <zone>', "the site's time zone, such as Europe/Istanbul", parsedBy(timezone));
}

function labelsOf({ name, timezone, tag, removeTag }: LabelOptions): LabelChange {
  return { name, timezone, tags: tag, remove_tags: removeTag };
}

async function setLabels(id: string, options: LabelOptions): Promise<void> {
  const change = labelsOf(options);
  if (Object.values(change).every((given) => given === undefined))
    throw new UsageError('Give --name, --tag, --remove-tag or --timezone.');
  const labels = await withDatabase(options, (db) => db.transaction((tx) => labelGateway(tx, id, change, actor())));
  printResult(options, { id, ...labels }, () => formatTable([['id', id], ...labelFacts(labels)]));
  if (options.tag && !options.json)
    console.error('\nFleet rules follow tags by themselves. A template or a release reaches it when it is next rolled out.');
}

function addIssuing(parent: Command, name: 'add' | 'rotate', description: string): Command {
  return cloudCommand(parent, name, description)
    .argument('<id>', 'its id', gatewayId)
    .addOption(publicUrlOption())
    .option('--ca-file <file>', 'what the gateway must trust there (default: as `serve` last ran)')
    .action(async (id: string, options: EnrolOptions) => {
      const [{ credentialsOf, endpointOf }, { readTrusted }] = await Promise.all([
        import('../registry/enrolment.ts'),
        import('../platform/tls/supplied.ts'),
      ]);
      const given = { url: options.publicUrl, ca: options.caFile && readTrusted(options.caFile) };
      await withDatabase(options, async (db) => {
        const endpoint = await endpointOf(db, given);
        const token = await (name === 'add'
          ? addLabelledGateway(db, id, labelsOf(options), actor())
          : changeGateway(db, { id, actor: actor(), action: 'rotated' }, rotateGateway));
        printResult(options, credentialsOf(id, token, endpoint), ({ enroll }) => enroll);
        if (endpoint.needsRestart)
          console.error(`Restart \`holdfast-cloud serve\` with TLS, so that its certificate covers ${endpoint.url}.`);
        if (options.json) return;
        console.error(
          `\nThat is shown only once. It joins ${id} to ${endpoint.url}. On the gateway: sudo holdfast enroll STRING`,
        );
        if (name === 'rotate') console.error(UNTIL_ENROLLED);
      });
    });
}

export function addGatewayCommand(program: Command): void {
  const gateway = program
    .command('gateway')
    .description('add gateways, see how they are, and manage their tokens')
    .addHelpText(
      'after',
      examples(
        'holdfast-cloud gateway add pump-07',
        'holdfast-cloud gateway set pump-07 --name "Mill Lane" --tag pumps north --timezone Europe/Istanbul',
        'holdfast-cloud gateway list --problem lost',
        'holdfast-cloud gateway revoke pump-07',
        'holdfast-cloud gateway ca > ca.pem',
      ),
    );
  withLabelOptions(addIssuing(gateway, 'add', 'register a gateway and print its enrolment string'));
  withLabelOptions(cloudCommand(gateway, 'set', 'set its name, tags or time zone; "" removes a name or a zone'))
    .argument('<id>', 'its id', gatewayId)
    .option('--remove-tag <tags...>', 'take these tags from it', listParsedBy(tagSchema))
    .action(setLabels);
  cloudCommand(gateway, 'list', 'show every gateway and its state, worst first')
    .option('--search <text>', 'only those with this in their id, name or tags, or in the id of a device')
    .option('--tag <tags...>', 'only those that have any of these tags', listParsedBy(tagSchema))
    .addOption(new Option('--link <state>', 'only those whose link is in this state').choices(LINK_STATES))
    .addOption(new Option('--problem <name>', 'only those that have this problem').choices(PROBLEMS))
    .action(async (options: DatabaseOptions & GatewayFilter) => {
      const gateways = await withDatabase(options, async (db) => listGateways(db, options, (await clockOf(db)).now()));
      printResult(options, gateways, listedGateways);
    });
  cloudCommand(gateway, 'show', 'show its state, its devices, and what is lost or parked')
    .argument('<id>', 'its id', gatewayId)
    .action(async (id: string, options: DatabaseOptions) => {
      await withDatabase(options, async (db) => {
        const now = (await clockOf(db)).now();
        printResult(options, await gatewayDetail(db, id, now), (detail) => describeGateway(detail, now));
      });
    });
  cloudCommand(gateway, 'loss-seen', 'mark what it has lost so far as seen; a later loss shows again')
    .argument('<id>', 'its id', gatewayId)
    .action(async (id: string, options: DatabaseOptions) => {
      const seen = await withDatabase(options, (db) => db.transaction((tx) => markLossesSeen(tx, id, actor())));
      printResult(options, { id, seen }, () =>
        seen ? `Marked as seen: ${lossWithReasons(seen)}.` : `${id} has no unseen loss.`,
      );
    });
  cloudCommand(gateway, 'settings', 'show which sections of its settings it has applied, and why not')
    .argument('<id>', 'its id', gatewayId)
    .action(async (id: string, options: DatabaseOptions) => {
      const sections = await withDatabase(options, async (db) => settingsStatus(db, await gatewayKeyOf(db, id)));
      const rows = sections.map(({ section, status, version, reason }) => [section, status, version, reason]);
      printResult(options, sections, () => formatTable([['SECTION', 'STATUS', 'VERSION', 'REASON'], ...rows]));
    });
  addTokenSubcommands(gateway);
  addIssuing(gateway, 'rotate', 'replace its token, or admit a revoked gateway again');
  cloudCommand(gateway, 'revoke', 'shut it out at once; its data stays')
    .argument('<id>', 'its id', gatewayId)
    .action(async (id: string, options: DatabaseOptions) => {
      await withDatabase(options, (db) => changeGateway(db, { id, actor: actor(), action: 'revoked' }, revokeGateway));
      printResult(options, { id, revoked: true }, () => `Revoked ${id}. To admit it again: holdfast-cloud gateway rotate ${id}`);
    });
  cloudCommand(gateway, 'ca', "print the certificate of the cloud's own CA, for browsers and scripts to trust").action(
    async (options: DatabaseOptions) => {
      const { ownAuthority } = await import('../platform/tls/authority.ts');
      const { cert } = await withDatabase(options, ownAuthority);
      printResult(options, { ca: cert }, () => cert.trimEnd());
    },
  );
}
