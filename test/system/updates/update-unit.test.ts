// The update unit on real files, in virtual time. It compares versions with dpkg.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import {
  chmodSync,
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { distrustKey, trustedKeys } from '../../../gateway/credentials/release-keys.ts';
import { linkedProgram } from '../../../gateway/platform/install.ts';
import { notePath, outcomeOf, readBuild, readNote, writeNote } from '../../../gateway/remote/update/handover.ts';
import { applyUpdate } from '../../../gateway/remote/update/unit/apply.ts';
import { CARD_TOOLS, insertCard } from '../../../scripts/rigs/card.ts';
import { hasTools, isRoot } from '../../../scripts/rigs/processes.ts';
import { filesOf, installPackage, makeRelease, newKey, publicPemOf } from '../../support/releases.ts';
import { suiteScope, testScope } from '../../support/scope.ts';
import { skippingTimers } from '../../support/skipping-timers.ts';

const [OLD, NEW] = ['1.0.0-1', '1.1.0-1'];

/** `behaviour` is that of any version on trial: passes, crashes, exits (with status 2), hangs or lacks. */
function startBoard(root = testScope().folder(), build = {}) {
  const install = installPackage(root, build);
  const launched = () => linkedProgram(install, 'trial') ?? linkedProgram(install, 'current') ?? install.packaged;
  let restarts = 0;
  const service = {
    restart() {
      board.running = readBuild(launched()).version;
    },
    state() {
      const { attempt, version } = readNote(install, 'trial');
      const behaviour = board.running === version ? board.behaviour : 'hangs';
      const lacking = { passes: null, lacks: 'it did not read main' }[behaviour];
      if (lacking !== undefined) writeNote(install, 'health', { attempt, lacking });
      return { hasFailed: behaviour === 'exits', restarts: behaviour === 'crashes' ? ++restarts : restarts };
    },
  };
  const board = {
    ...{ install, service, running: OLD, behaviour: 'passes', attempt: '' },
    /** As the daemon leaves things. */
    request({ signed, parts }) {
      board.attempt = randomBytes(8).toString('hex');
      for (const [name, part] of Object.entries(parts)) writeFileSync(join(install.downloads, name), part);
      writeNote(install, 'request', { attempt: board.attempt, ...signed, answering: [] });
    },
    /** Returns false if it was stopped, after the step that `stops` chose. */
    async runUnit(stops = (_step, _count) => false) {
      let count = 0;
      for await (const step of applyUpdate({ install, service, timers: skippingTimers() }))
        if (stops(step, ++count)) return false;
      return true;
    },
    outcome: () => outcomeOf(install, board.attempt),
    async update(release) {
      board.request(release);
      await board.runUnit();
      return board.outcome();
    },
    /** Returns the version that would start now. */
    expectWhole() {
      const { version } = readBuild(launched());
      for (const [path, content] of Object.entries(filesOf(version, build)))
        expect(readFileSync(join(launched(), path)).equals(content), path).toBe(true);
      expect(statSync(join(launched(), 'runtime/node')).mode & 0o100).toBe(0o100);
      return version;
    },
    expectSettledOn(version) {
      expect([board.running, board.expectWhole()]).toEqual([version, version]);
      expect([readNote(install, 'trial'), linkedProgram(install, 'trial')]).toEqual([null, null]);
      expect(readdirSync(join(install.updates, 'releases'))).toEqual(linkedProgram(install, 'current') ? [version] : []);
    },
  };
  return board;
}

describe.skipIf(!hasTools('dpkg'))('the update unit', () => {
  const scope = suiteScope();
  const release = makeRelease(scope, NEW);
  const ENDS = [
    ['passes', NEW, 'installed'],
    ['crashes', OLD, 'failed'],
  ];

  /** `interrupt` follows each step in turn. */
  async function tryEachStep([behaviour, version, state], newBoard, interrupt) {
    for (let steps = 1; ; steps++) {
      const board = Object.assign(newBoard(steps), { behaviour });
      board.request(release);
      await interrupt.before?.();
      if (await board.runUnit((_step, count) => count === steps)) return expect(steps).toBeGreaterThan(8);
      await interrupt.after?.(board);
      expect([OLD, NEW]).toContain(board.expectWhole());
      await board.runUnit();
      expect(board.outcome(), `after step ${steps}`).toMatchObject({ state, version: NEW });
      board.expectSettledOn(version);
    }
  }

  test.each(ENDS)('killed after any step, it still ends right for a version that %s', (...end) =>
    tryEachStep(end, () => startBoard(), {}),
  );

  describe.skipIf(!hasTools(...CARD_TOOLS) || !isRoot())('on a card', () => {
    test('a power cut after any step leaves a whole version', async () => {
      const card = await insertCard(testScope(), 128);
      await tryEachStep(ENDS[0], (steps) => startBoard(join(card.path, String(steps))), {
        before: () => execFileSync('sync', ['--file-system', card.path]),
        async after(board) {
          await card.cutPower();
          await card.restorePower();
          board.service.restart();
        },
      });
    });

    test('too little disk is refused', async () => {
      const board = startBoard((await insertCard(testScope(), 32)).path);
      expect(await board.update(release)).toMatchObject({ state: 'refused', detail: expect.stringContaining('too little disk') });
      board.expectSettledOn(OLD);
    });
  });

  test.each([
    ['exits', 'would not start'],
    ['hangs', 'in 10s: it did not start'],
    ['lacks', 'in 10s: it did not read main'],
  ])('from a version that %s it goes back to the release before, and says why', async (behaviour, reason) => {
    const board = startBoard();
    await board.update(release);
    board.behaviour = behaviour;
    const outcome = await board.update(makeRelease(scope, '1.2.0-1', { trial_seconds: 10 }));
    expect(outcome).toMatchObject({ state: 'failed', detail: expect.stringContaining(reason) });
    board.expectSettledOn(NEW);
  });

  test('a version that keeps taking the board down is given up', async () => {
    const board = startBoard();
    board.request(release);
    for (let boots = 0; boots < 3; boots++) expect(await board.runUnit((step) => step === 'Restarted the service')).toBe(false);
    await board.runUnit();
    expect(board.outcome().detail).toContain('interrupted 3 times');
    board.expectSettledOn(OLD);
  });

  test('a version that has failed three times is tried no more, whatever is refused in between', async () => {
    const board = Object.assign(startBoard(), { behaviour: 'crashes' });
    const foreign = makeRelease(scope, NEW, { key: newKey() });
    for (let tries = 0; tries < 3; tries++) expect((await board.update(release)).state).toBe('failed');
    for (let tries = 0; tries < 21; tries++) await board.update(foreign);
    expect((await board.update(release)).detail).toContain('has failed here 3 times');
  });

  test('with the note of a trial damaged, it goes back', async () => {
    const board = startBoard();
    board.request(release);
    await board.runUnit((step) => step === 'Restarted the service');
    writeFileSync(notePath(board.install, 'trial'), '\0\0');
    rmSync(notePath(board.install, 'request'));
    await board.runUnit();
    board.expectSettledOn(OLD);
  });

  test('a trial that a .deb has ended counts as failed, and is not begun again', async () => {
    const board = startBoard();
    board.request(release);
    await board.runUnit((step) => step.startsWith('Began'));
    renameSync(notePath(board.install, 'trial'), notePath(board.install, 'replaced'));
    await board.runUnit();
    expect(board.outcome()).toMatchObject({ state: 'failed', detail: expect.stringContaining('installed by hand') });
    board.expectSettledOn(OLD);
  });

  test('a downgrade needs a signature that names the version, and a release that was deleted is installed again', async () => {
    const board = startBoard();
    expect((await board.update(makeRelease(scope, '0.9.0-1', { downgrade_from: [OLD] }))).state).toBe('installed');
    expect((await board.update(release)).state).toBe('installed');
    rmSync(join(board.install.updates, 'releases'), { recursive: true });
    expect((await board.update(release)).state).toBe('installed');
    board.expectSettledOn(NEW);
  });

  test('one release adds a key and the next retires the old one, but only once they are confirmed', async () => {
    const [board, key] = [startBoard(), newKey()];
    const distrust = [trustedKeys(board.install)[0].fingerprint];
    const adding = makeRelease(scope, NEW, { trust: [publicPemOf(key)] });
    const retiring = makeRelease(scope, '1.2.0-1', { key, distrust });
    expect(() => makeRelease(scope, NEW, { distrust })).toThrow('cannot retire the key that signs it');
    board.behaviour = 'crashes';
    await board.update(adding);
    board.behaviour = 'passes';
    expect((await board.update(retiring)).state).toBe('refused');
    for (const one of [adding, retiring]) expect(await board.update(one)).toMatchObject({ state: 'installed', detail: null });
    expect((await board.update(makeRelease(scope, '1.3.0-1'))).detail).toContain('not by a key that it trusts');
  });

  test('a file that the card has damaged is not carried over', async () => {
    const board = startBoard();
    writeFileSync(join(board.install.packaged, 'runtime/node'), Buffer.alloc(300_000));
    await board.update(release);
    board.expectSettledOn(NEW);
  });

  const edited = (from, to) => ({
    ...release,
    signed: { ...release.signed, manifest: release.signed.manifest.replace(from, to) },
  });
  const bundleIn = ({ downloads }) => {
    const isBundle = ([, part]) => Buffer.from(part).includes(release.files['dist/gateway.js'].subarray(0, 32));
    return join(downloads, Object.entries(release.parts).find(isBundle)[0]);
  };
  const keyIn = (install) => trustedKeys(install)[0];
  const replaceBundle = (make) => (install) => {
    renameSync(bundleIn(install), `${bundleIn(install)}.moved`);
    make(bundleIn(install));
  };

  test.each([
    ['another key', makeRelease(scope, NEW, { key: newKey() }), 'not by a key that it trusts'],
    ['an edited manifest', edited('"downgrade_from":[]', `"downgrade_from":["2.0.0-1"]`), 'not by a key that it trusts'],
    ['another architecture', makeRelease(scope, NEW, { architecture: 'amd64' }), 'is for amd64, and the gateway is arm64'],
    ['an older version', makeRelease(scope, '1.0.0~rc1-1'), `--downgrade-from ${OLD}`],
    ['a downgrade from another version', makeRelease(scope, '0.9.0-1', { downgrade_from: [NEW] }), `--downgrade-from ${OLD}`],
    ['the same version', makeRelease(scope, OLD), 'already'],
    ['a key no longer trusted', release, 'trusts no key', (install) => distrustKey(install, keyIn(install).fingerprint)],
    ['a key that others could write', release, 'trusts no key', (install) => chmodSync(keyIn(install).path, 0o664)],
    ['keys that others could add to', release, 'trusts no key', (install) => chmodSync(install.keys, 0o775)],
    ['a part that was swapped', release, 'not what was signed', replaceBundle((path) => writeFileSync(path, 'other'))],
    ['a link in place of a part', release, 'ELOOP', replaceBundle((path) => symlinkSync(`${path}.moved`, path))],
    ['a pipe in place of a part', release, 'not a plain file', replaceBundle((path) => execFileSync('mkfifo', [path]))],
  ])('it refuses %s, and nothing changes', async (_what, offered, reason, change = () => {}) => {
    const board = startBoard();
    board.service.restart = () => expect.unreachable();
    board.request(offered);
    change(board.install);
    await board.runUnit();
    expect(board.outcome()).toMatchObject({ state: 'refused', detail: expect.stringContaining(reason) });
    board.expectSettledOn(OLD);
  });

  test('a version that could not read the outbox is refused, even as a signed downgrade', async () => {
    const board = startBoard(undefined, { outbox_format: 2 });
    const { detail } = await board.update(makeRelease(scope, '0.9.0-1', { downgrade_from: [OLD] }));
    expect(detail).toContain('could not read the outbox');
  });

  test("once it has unpacked a release, the daemon's files no longer matter", async () => {
    const board = startBoard();
    board.request(release);
    await board.runUnit((step) => step === 'Unpacked it' && writeFileSync(bundleIn(board.install), 'other'));
    board.expectSettledOn(NEW);
  });

  test('a request that is no request is left alone', async () => {
    const board = startBoard();
    writeFileSync(notePath(board.install, 'request'), '{"attempt":"../x"}');
    await board.runUnit();
    expect(existsSync(notePath(board.install, 'outcomes'))).toBe(false);
    board.expectSettledOn(OLD);
  });
});
