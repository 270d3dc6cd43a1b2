// Updates under real systemd. HOLDFAST_EVERY_STEP=1 interrupts them after every step, by a kill and by a power cut.
// Run that under `unshare --mount`: a mount namespace that another program makes meanwhile would keep the card mounted.
import { beforeAll, describe, expect, test } from 'vitest';
import { identityOf } from '../../demo/gateway-process.ts';
import { CARD_TOOLS } from '../../scripts/rigs/card.ts';
import { postgresTool, queryOnce } from '../../scripts/rigs/postgres.ts';
import { until } from '../../scripts/rigs/processes.ts';
import { VERSION } from '../../shared/package.ts';
import { suiteScope } from '../support/scope.ts';
import { startBoard } from './rigs/board.ts';
import { hasRootAnd } from './rigs/inputs.ts';

const EVERY_STEP = Boolean(process.env.HOLDFAST_EVERY_STEP);
const PACKAGED = `${VERSION}-1`;
const FIRST_STEPS = ['Verified', 'Unpacked', 'Began the trial', 'Switched to it', 'Restarted the service'];
const STEPS = {
  good: [...FIRST_STEPS, 'passed its trial', 'Confirmed it', 'Recorded', 'Done'],
  crashing: [...FIRST_STEPS, 'failed:', 'Switched back', 'Restarted the version before', 'Recorded', 'Done'],
};
const CASES = EVERY_STEP
  ? ['power cut', 'kill'].flatMap((how) => Object.entries(STEPS).flatMap(([kind, all]) => all.map((step) => [kind, how, step])))
  : [
      ['crashing', 'kill', 'Switched back'],
      ['good', 'kill', 'Switched to it'],
    ];
const UNIT_PID = '$(systemctl show holdfast-update --value --property=MainPID)';
/** The daemon may be between two crashes. */
const KILL_BOTH = 'rm /run/stop-after; systemctl kill -s KILL holdfast-update; systemctl kill -s KILL holdfast || true';
const TOOLS = ['debootstrap', 'dpkg-deb', 'socat', 'ip', 'openssl', postgresTool('postgres'), ...(EVERY_STEP ? CARD_TOOLS : [])];

describe.skipIf(!hasRootAnd(...TOOLS))('updates under systemd', () => {
  const scope = suiteScope();
  let board: Awaited<ReturnType<typeof startBoard>>;
  beforeAll(async () => {
    board = await startBoard(scope, EVERY_STEP);
  });

  const query = (text) => queryOnce(board.databaseUrl, text);
  const untilUnitHasStopped = () => board.until('the unit has stopped itself', `grep -q '^State:.T' /proc/${UNIT_PID}/status`);
  const untilCloudSees = (version) =>
    until(`the cloud sees ${version}`, async () => {
      const [{ runs }] = await query("select remote_state #>> '{update,build,version}' as runs from holdfast.gateways");
      return runs === version;
    });
  const accepted = async () =>
    (await board.sh('holdfast outbox export --records --json')).split('\n').map(JSON.parse).map(identityOf);

  async function expectStored(identities) {
    await until('all is stored', async () => {
      const stored = new Set((await query('select epoch, seq, digest from records')).map(identityOf));
      return identities.every((identity) => stored.has(identity));
    });
  }

  test('the units are valid, and the one that runs as root is hardened', async () => {
    await board.sh('systemd-analyze verify --recursive-errors=no holdfast-update.path holdfast-update.service');
    await board.sh('systemd-analyze security --threshold=25 holdfast-update.service');
    expect(await board.sh('systemctl is-enabled holdfast-update.path')).toBe('enabled');
  });

  test.each(CASES)('a %s release, with a backlog and a %s after "%s"', async (kind, how, step) => {
    const { version } = board[kind];
    await untilCloudSees(PACKAGED);
    board.stopUnitAfter('Verified');
    const downBefore = board.link.bytes.down;
    await board.cli('release', 'roll', version, '--gateway', 'board');
    await untilUnitHasStopped();
    const downloaded = board.link.bytes.down - downBefore;
    expect(downloaded).toBeGreaterThan(100_000);
    expect(downloaded).toBeLessThan(800_000);

    board.link.set('down');
    await board.until('there is a backlog', `holdfast status --json | grep -Eq '"pending": ?([5-9]|[0-9]{2})'`);
    const backlog = await accepted();
    board.stopUnitAfter(step);
    // These steps come only after a trial that reached the cloud.
    if (kind === 'good' && !FIRST_STEPS.includes(step)) board.link.set('up');
    if (step !== 'Verified') await board.sh(`kill -CONT ${UNIT_PID}`);
    await untilUnitHasStopped();
    board.link.set('up');
    await (how === 'kill' ? board.sh(KILL_BOTH) : board.cutPower());

    const last = 'select state, detail from holdfast.release_attempts order by key desc limit 1';
    const ending = await until('it has ended', async () => (await query(last)).find(({ state }) => state !== 'trying'), 180_000);
    const runs = kind === 'good' ? version : PACKAGED;
    expect(ending).toEqual(
      kind === 'good' ? { state: 'installed', detail: null } : { state: 'failed', detail: expect.stringContaining('crashed') },
    );
    await untilCloudSees(runs);
    expect(JSON.parse(await board.sh('holdfast update status --json'))).toMatchObject({ version: runs, on_trial: false });
    expect(await board.sh('ls /opt/holdfast/releases; find /opt/holdfast ! -user root')).toBe(kind === 'good' ? version : '');
    await expectStored([...backlog, ...(await accepted())]);

    // A version that has failed three times is refused.
    if (kind === 'crashing') await board.sh('rm /opt/holdfast/outcomes.json; sync');
    else await board.sh(`dpkg -i ${board.deb}; sync`);
  });

  test("a .deb takes a release's place, and the audit is clean", async () => {
    await untilCloudSees(PACKAGED);
    expect(await board.sh('find /opt/holdfast -type l -o -name node')).toBe('');
    expect(JSON.parse(await board.sh('holdfast update status --json')).keys, 'the good release adds one').toHaveLength(2);
    await expectStored(await accepted());
    expect(await board.cli('audit')).toMatchObject({ ok: true, totals: { lost: 0, unexplained: 0, refused: 0, conflicts: 0 } });
  });
});
