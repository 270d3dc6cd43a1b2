import fc from 'fast-check';
import { expect, test } from 'vitest';
import { lockRollouts } from '../../../../cloud/remote/rollouts/advance.ts';
import { judgeHalts } from '../../../../cloud/remote/rollouts/alarm.ts';
import { eventually } from '../../../support/alarms/rig.ts';
import { onEachDatabase } from '../../../support/databases.ts';
import { SECOND_METER, templatedFleet, templateOf } from '../../../support/templated-fleet.ts';

onEachDatabase((cloudOf) => {
  const fleetOf = (count) => templatedFleet(cloudOf(), count);
  const send = (path, body = undefined, role = 'admin') => cloudOf().api(path, { method: 'POST', body, role });

  test("a dry run shows each site's diff and errors, and neither it nor a refused run saves anything", async () => {
    const fleet = await fleetOf(4);
    const [a, b, c, old] = fleet.ids;
    await cloudOf().db.query(`update holdfast.gateways set capabilities = '[]' where id = $1`, [old]);
    const body = { text: templateOf(), tags: [fleet.name], values_csv: `gateway,unit\n${a},1\n${b},"2, rules: []"\n` };
    const dry = await fleet.apply({ ...body, dry_run: true });
    expect(dry.sites).toMatchObject([
      { gateway: a, problems: [], diff: expect.stringContaining('-    every: 1s\n+    every: 5s\n') },
      { gateway: b, problems: [{ line: 6, message: expect.stringContaining('devices[0].unit') }] },
      { gateway: c, problems: [{ line: 6, message: 'no value for {{unit}}' }] },
    ]);
    expect(dry).toMatchObject({ rollout: null, refusal: 'It is not valid at 2 of 3 sites.' });
    expect(dry.plan.targets[3]).toMatchObject({ state: 'skipped', detail: expect.stringContaining('upgrade by hand') });
    expect(await fleet.post(body)).toMatchObject({ status: 400, body: { error: expect.stringContaining(`{{unit}} (at ${c})`) } });
    expect((await fleet.post({ ...body, skip_invalid: true }, 'operator')).status).toBe(403);
    expect((await fleet.post({ ...body, tags: ['nowhere'] })).body.error).toBe('No gateway has the tag nowhere.');
    expect((await fleet.detail()).error).toContain('There is no site template');
    expect((await fleet.current(a)).version).toBe(1);
    const { rollout } = await fleet.apply({ ...body, skip_invalid: true });
    expect((await fleet.finish(rollout)).states).toBe('succeeded skipped skipped skipped');
  });

  test('it goes in stages, a gateway that is away holds none up, and the worker gives it the change on its return', async () => {
    const fleet = await fleetOf(5);
    const [away, a, b] = fleet.ids;
    await fleet.setOnline(away, false);
    const { rollout } = await fleet.first({ stages: '1,40%' });
    await fleet.answer(a, 'trying');
    expect((await fleet.step(rollout)).states).toBe('waiting trying waiting waiting waiting');
    await fleet.answer(a, 'running');
    expect((await fleet.step(rollout)).states).toBe('waiting succeeded offered waiting waiting');
    await fleet.setOnline(b, false);
    expect((await fleet.step(rollout)).states).toBe('waiting succeeded waiting offered waiting');
    expect(await fleet.finish(rollout)).toMatchObject({ state: 'waiting', counts: { waiting: 2, succeeded: 3 } });
    expect((await cloudOf().api(`site-templates/${fleet.name}`, { method: 'DELETE' })).status).toBe(409);
    for (const id of [away, b]) await fleet.setOnline(id, true);
    await eventually(() => fleet.current(away)).toMatchObject({ state: 'waiting', text: expect.stringContaining('unit: 1\n') });
    expect((await fleet.finish(rollout)).state).toBe('finished');
    expect((await fleet.apply()).rollout).toMatchObject({ subject: rollout.subject, counts: { unchanged: 5 } });
  });

  test('a failure halts it and takes back what was offered; it resumes, and an earlier revision undoes it', async () => {
    const fleet = await fleetOf(3);
    const [a, b, c] = fleet.ids;
    await fleet.finish((await fleet.first()).rollout);
    const { rollout } = await fleet.apply({ text: templateOf('9s'), stages: '100%' });
    await fleet.answer(b, 'trying');
    await fleet.answer(a, 'went_back', 'main stopped answering');
    const halted = await fleet.step(rollout);
    expect(halted).toMatchObject({ state: 'halted', halt_reason: `it failed at ${a}`, states: 'failed trying waiting' });
    expect([halted.targets[0].detail, await fleet.answer(c, 'trying')]).toEqual(['main stopped answering', false]);
    await fleet.answer(b, 'running');
    expect((await fleet.step(rollout)).states).toBe('failed succeeded waiting');
    expect((await fleet.detail()).sites.map(({ state }) => state)).toEqual(['behind', 'behind', 'current']);

    expect((await send(`rollouts/${rollout.id}/resume`, {}, 'operator')).status).toBe(403);
    await send(`rollouts/${rollout.id}/resume`, { retry: true });
    expect((await fleet.step(rollout)).states).toBe('offered succeeded offered');
    await send(`rollouts/${rollout.id}/halt`, undefined, 'operator');
    expect((await fleet.post({ revision: 1, based_on: 1 })).status).toBe(409);
    const undo = (await fleet.apply({ revision: 1, based_on: 2 })).rollout;
    expect((await fleet.finish(undo)).states).toBe('unchanged succeeded unchanged');
    await send(`rollouts/${rollout.id}/resume`);
    expect((await fleet.step(rollout)).states).toBe('skipped succeeded skipped');
    expect((await fleet.detail()).sites).toMatchObject(Array(3).fill({ state: 'current', revision: 3 }));
  });

  test('a halt by failure is one alarm, until it is resumed, acknowledged or replaced', async () => {
    const { db, api } = cloudOf();
    const fleet = await fleetOf(2);
    const [a] = fleet.ids;
    async function story() {
      await db.query(`update holdfast.gateway_alarms set since = since - interval '1 minute' where kind = 'rollout'`);
      for (const _ of [1, 2]) await db.transaction((tx) => lockRollouts(tx).then(() => judgeHalts(tx)));
      return (await api(`transitions?gateway=${a}`)).body.transitions;
    }
    async function fail(rollout) {
      await fleet.answer(a, 'went_back', 'main stopped');
      await fleet.step(rollout);
      const summary = `Rollout ${rollout.id} (${rollout.subject}) halted after it failed here: main stopped`;
      const [alarm] = await story();
      expect(alarm).toMatchObject({ name: 'Rollout halted', active: true, summary });
      return alarm;
    }
    const { rollout } = await fleet.first();
    await fail(rollout);
    await send(`rollouts/${rollout.id}/resume`, { retry: true });
    expect(await story()).toMatchObject([{ summary: `Rollout ${rollout.id} was resumed` }, { active: false }]);
    await send(`rollouts/${rollout.id}/halt`);
    expect(await story()).toHaveLength(2);
    const second = (await fleet.apply()).rollout;
    await fail(second);
    const third = (await fleet.apply()).rollout;
    expect((await story())[0].summary).toBe(`Rollout ${third.id} took its place`);
    await send('inbox/acknowledge', { ids: [(await fail(third)).id] });
    expect((await story())[0].summary).toMatch(/^Seen by .* stays halted$/);
  });

  test('a gateway that takes the change and says no more halts it', async () => {
    const fleet = await fleetOf(2);
    const { rollout } = await fleet.first();
    await fleet.answer(fleet.ids[0], 'trying');
    await fleet.step(rollout);
    await cloudOf().db.query(`update holdfast.rollout_targets set changed_at = now() - interval '1 day' where rollout_key = $1`, [
      rollout.id,
    ]);
    expect(await fleet.step(rollout)).toMatchObject({ state: 'halted', states: 'unheard waiting' });
  });

  test('applying the same again, while it is on its way, still gets it there', async () => {
    const fleet = await fleetOf(2);
    const { rollout } = await fleet.first({ stages: '100%' });
    for (const id of fleet.ids) await fleet.setOnline(id, false);
    expect(await fleet.step(rollout)).toMatchObject({ state: 'running', states: 'offered offered' });
    for (const id of fleet.ids) await fleet.setOnline(id, true);
    expect((await fleet.finish((await fleet.apply()).rollout)).states).toBe('succeeded succeeded');
  });

  test('what no template made is overwritten only by force, and force does not cover a later edit', async () => {
    const fleet = await fleetOf(3);
    const [a, b, c] = fleet.ids;
    const edit = async (id, more, origin) => fleet.report(id, `${(await fleet.current(id)).text}${more}`, origin);
    await edit(c, SECOND_METER, 'found');
    const adopted = await fleet.finish((await fleet.first()).rollout);
    expect(adopted.targets[2]).toMatchObject({ state: 'skipped', detail: 'it has devices that the template lacks: second' });
    await edit(a, SECOND_METER, 'cloud');
    await edit(b, '# A remark\ncloud: { data_budget: 30MB }\n', 'edit');
    expect((await fleet.detail()).sites.map(({ state }) => state)).toEqual(['changed', 'not_applied', 'current']);

    const second = await fleet.finish((await fleet.apply({ text: templateOf('9s') })).rollout);
    expect([second.states, second.targets[0].detail]).toEqual([
      'skipped succeeded skipped',
      expect.stringContaining('changed after'),
    ]);
    expect((await fleet.current(b)).text).toMatch(/every: 9s[\s\S]*data_budget: 30MB/);

    await fleet.setOnline(c, false);
    const { plan, rollout } = await fleet.apply({ force: true });
    expect(plan.targets[0].detail).toMatch(/^forced, although .*; removes second$/);
    await edit(c, SECOND_METER.replace('second', 'third'), 'edit');
    await fleet.setOnline(c, true);
    expect((await fleet.finish(rollout)).targets.map(({ state }) => state)).toEqual(['succeeded', 'unchanged', 'skipped']);
    const other = await send('site-templates/other/apply', { text: templateOf('7s'), values_csv: fleet.values, gateways: [a] });
    expect(other.body.plan.targets).toMatchObject([{ state: 'skipped', detail: `it follows the template ${fleet.name}` }]);
  });

  test('in any order of events, no more gateways have it than the stage allows, and none takes it after a halt', async () => {
    const event = fc.tuple(
      fc.constantFrom('online', 'offline', 'trying', 'running', 'running', 'running', 'went_back'),
      fc.nat(4),
    );
    const fleet = await fleetOf(5);
    for (const [run, events] of fc
      .sample(fc.array(event, { minLength: 25, maxLength: 25 }), { seed: 22, numRuns: 2 })
      .entries()) {
      const { rollout } = await fleet.first({ text: templateOf(`${run + 2}s`), stages: '1,3', max_failures: run });
      let isHalted = false;
      for (const [what, index] of events) {
        const id = fleet.ids[index];
        if (what.endsWith('line')) await fleet.setOnline(id, what === 'online');
        else await fleet.answer(id, what);
        const { counts, state } = await fleet.step(rollout);
        expect(counts.offered + counts.trying + counts.succeeded).toBeLessThanOrEqual([1, 3, 3, 5, 5, 5][counts.succeeded]);
        isHalted ||= counts.failed > run;
        expect([state === 'halted', isHalted ? counts.offered : 0]).toEqual([isHalted, 0]);
      }
      for (const id of fleet.ids) await fleet.setOnline(id, true).then(() => fleet.answer(id, 'running'));
    }
  });
});
