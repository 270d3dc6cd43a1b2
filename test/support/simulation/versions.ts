// Versions of the site's configuration that the cloud sets, among local edits, crashes and restores.
import { expect } from 'vitest';
import { parse } from 'yaml';
import { documentInForce } from '../../../gateway/config/document-of.ts';
// The daemon loads this when it needs it, and loading must take no real time.
import '../../../gateway/remote/config/sync.ts';

/** It is in conflict, changes a write without leave, or changes nothing. */
const REFUSED = [400, 409];
const SILENT_UNIT = 9;
const TIGHT_BUDGET = '1MB';

export function pickSending({ pick }) {
  return { send_every: pick(undefined, undefined, '3s', '10s'), data_budget: pick(undefined, undefined, '100GB', TIGHT_BUDGET) };
}

export class Versions {
  #hasSetOne = false;

  constructor(run) {
    this.run = run;
    // Frequent edits at the site leave few of the cloud's versions time for a trial.
    this.areEditedAtSite = run.chance(0.5);
    Object.assign(run.gateway, { sending: pickSending(run), remote: { configure: true, commands: run.chance(0.5) } });
  }

  #api(method, path = '', body = undefined, allowed = REFUSED) {
    const { cloud, gateway } = this.run;
    return cloud.api(method, `gateways/${gateway.id}/config${path}`, body, allowed);
  }

  async #set(what, edit, allowed = REFUSED) {
    const { current } = await this.#api('GET');
    if (!current) return false;
    const document = parse(current.text);
    edit(document);
    const wasSet = await this.#api('PUT', '', { text: JSON.stringify(document) }, allowed);
    this.run.logOf('operator').info(`${wasSet ? 'set' : 'could not set'} ${what}`);
    return true;
  }

  async disturb() {
    const { run } = this;
    const edits = {
      scale: ({ devices: [meter] }) => Object.assign(meter.points[0], { scale: run.pick(1, 10, 100) }),
      rate: ({ devices: [, pump] }) => Object.assign(pump, { every: run.pick('700ms', '2s') }),
      limit: ({ rules: [high] }) => Object.assign(high.when[0], { value: run.pick(40, 70) }),
      sending: (document) => Object.assign(document, { cloud: pickSending(run) }),
      'a unit that is silent': ({ devices: [meter] }) => Object.assign(meter, { unit: SILENT_UNIT }),
    };
    // Early, so that the faults find a trial under way or a version in force.
    if (run.isFaulty && !this.areEditedAtSite) this.#hasSetOne ||= await this.#set('the first', edits.rate);
    if (run.fault(this.areEditedAtSite ? 0.02 : 0.01)) await this.#set(...run.pick(...Object.entries(edits)));
    if (run.fault(0.005)) await this.#api('POST', '/rollback', {});
    if (run.fault(0.02)) await this.#api('POST', '/use', { keep: run.pick('cloud', 'file') });
    const { budget } = run.gateway.daemon?.status().data ?? {};
    if (budget && budget.state !== 'within') run.struck.add('rationed');
  }

  hasTightBudget() {
    return this.run.gateway.daemon?.status().data.budget?.bytes === 1e6;
  }

  /** A backlog that a small plan holds back would take days. So it is lifted in the file, and by `isSettled` in the cloud. */
  liftBudget() {
    const { gateway } = this.run;
    if (gateway.sending.data_budget !== TIGHT_BUDGET) return;
    gateway.sending.data_budget = undefined;
    if (gateway.daemon) void gateway.reload();
  }

  /** Does what an operator would about a conflict or a plan that is too small. */
  async isSettled() {
    const { current, edit_version } = await this.#api('GET');
    if (current?.state !== 'running') return false;
    if (parse(current.text).cloud?.data_budget === TIGHT_BUDGET && edit_version === null)
      await this.#set('no budget', ({ cloud }) => Object.assign(cloud, { data_budget: undefined }));
    else if (edit_version !== null) await this.#api('POST', '/use', { keep: this.run.pick('cloud', 'file') });
    else return true;
    return false;
  }

  async judge() {
    const { cloud, gateway } = this.run;
    const { current, running_version } = await this.#api('GET');
    const [shown, onDisk] = [parse(current.text), gateway.savedConfig()];
    expect(running_version).toBe(current.version);
    expect(parse(documentInForce(onDisk.origin).text), 'what a restart would run').toEqual(shown);
    const { devices } = await cloud.api('GET', `gateways/${gateway.id}`);
    const rateOf = (list, key) => list.find(({ id }) => id === 'pump')[key];
    expect(rateOf(devices, 'every_ms'), 'the rate of the stored polls').toBe(rateOf(onDisk.devices, 'everyMs'));
    const history = (await this.#api('GET', '/versions')).versions.map((one) => `${one.version} ${one.origin} ${one.state}`);
    this.run.logOf('judge').info(`versions: ${history.join(', ')}`);
    const [counts] = await cloud.database.db.query(
      `select count(*) filter (where origin = 'cloud' and ran_at is not null) as configured,
         count(*) filter (where state = 'went_back') as "went back" from holdfast.config_versions`,
    );
    return { ...counts, held: Number(shown.cloud?.send_every !== undefined) };
  }
}
