// Inflicts faults on real processes, and then compares the cloud with the campaign's own list of what was accepted.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Postgres, queryOnce, startPostgres } from '../rigs/postgres.ts';
import { type Scope, until } from '../rigs/processes.ts';
import { CloudRig } from '../rigs/site.ts';
import { type Spread, spreadOf } from '../rigs/statistics.ts';
import { SiteUnderTest } from './site.ts';

export interface Plan {
  powerCuts: number;
  /** Of each: kills of the gateway, the cloud and PostgreSQL, blackholes, dropped acks and full disks. */
  rounds: number;
  controlCuts: number;
}

export interface Tally {
  accepted: number;
  /** Accepted, and not in the cloud with the same digest. */
  lost: number;
  /** Polls stored more than once, under one identity or two. */
  duplicated: number;
  conflicting: number;
  /** Ranges of accepted records that the cloud lists as lost. */
  listed_losses: number;
  /** Never accepted, because the disk was full, and listed as such. */
  refused_polls: number;
  /** From a boot that never learnt the true time. */
  uncertain_times: number;
  audit_passed: boolean;
}

export interface Report {
  plan: Plan;
  result: Tally;
  /** The same power cuts with fsync turned off. It has to lose records, or the rig proves nothing. */
  control: Tally;
  recovery_ms: Record<string, Spread>;
  passed: boolean;
}

interface Parts {
  site: SiteUnderTest;
  cloud: CloudRig;
  postgres: Postgres;
}

const awhile = (): Promise<void> => sleep(50 + Math.random() * 400);

/** Each leaves everything running again. Its recovery time counts from then until the queue is empty. */
const FAULTS: Record<string, (parts: Parts) => Promise<void>> = {
  async 'gateway killed'({ site }) {
    await site.kill();
    await site.boot();
  },
  async 'cloud killed'({ cloud }) {
    await cloud.process.stop('SIGKILL');
    await cloud.start();
  },
  async 'PostgreSQL killed'({ postgres }) {
    await postgres.kill();
    await awhile();
    await postgres.start();
  },
  async blackhole({ site }) {
    site.link.set('blackhole');
    await site.gateway.accepts(400);
    site.link.set('up');
  },
  async 'acks dropped'({ site }) {
    site.link.set('one_way');
    await site.gateway.accepts(200);
    site.link.set('up');
  },
  async 'full disk, with restarts'({ site }) {
    const isFull = (): Promise<unknown> => site.gateway.until('the outbox is full', ({ outbox }) => outbox.full, 600_000);
    site.noteAccepted();
    site.link.set('down');
    await site.card.fill();
    await isFull();
    await site.kill();
    await site.boot();
    await site.cutPower();
    await site.boot();
    await isFull();
    // The disk stays full: acks alone have to make room again.
    site.link.set('up');
    await site.gateway.until('it accepts readings again', ({ outbox }) => !outbox.full && outbox.accepted_seq > 50);
    await site.gateway.drained();
    site.card.unfill();
    await until('the outbox can be read again', () => {
      site.noteAccepted();
      return true;
    });
  },
};

async function cutPowerRepeatedly(
  site: SiteUnderTest,
  cuts: number,
  linkUpShare: number,
  progress: (step: string) => void,
): Promise<void> {
  for (let cut = 1; cut <= cuts; cut++) {
    progress(`power cut ${cut} of ${cuts}`);
    // With the link up, a record that the card lost could hide behind its copy in the cloud.
    site.link.set(Math.random() < linkUpShare ? 'up' : 'down');
    await awhile();
    await site.cutPower();
    await site.boot();
  }
  site.link.set('up');
}

async function settle({ site, cloud, postgres }: Parts): Promise<Tally> {
  const { gateway, accepted } = site;
  gateway.configure({});
  gateway.process.signal('SIGHUP');
  await gateway.until('polling has stopped', ({ devices }) => devices.length === 0);
  await sleep(200);
  await gateway.drained();
  await gateway.process.stop();
  site.noteAccepted();
  const rows = <Row>(text: string): Promise<Row[]> => queryOnce<Row>(postgres.url, text, [gateway.id]);
  const count = async (text: string): Promise<number> => Number((await rows<{ n: string }>(text))[0]?.n);
  const records = await rows<{ identity: string; digest: string }>(
    "select epoch || ' ' || seq as identity, digest from records where gateway_id = $1",
  );
  const stored = new Map(records.map(({ identity, digest }) => [identity, Number(digest)]));
  const pollsTwice = await count(
    "select count(value) - count(distinct value) as n from readings where gateway_id = $1 and variable = 'poll'",
  );
  return {
    accepted: accepted.size,
    lost: [...accepted].filter(([identity, digest]) => stored.get(identity) !== digest).length,
    duplicated: records.length - stored.size + pollsTwice,
    conflicting: await count('select count(*) as n from conflicts where gateway_id = $1'),
    listed_losses: await count('select count(first_seq) as n from losses where gateway_id = $1'),
    refused_polls: await count('select coalesce(sum(records), 0) as n from losses where gateway_id = $1 and first_seq is null'),
    uncertain_times: await count("select count(*) as n from records where gateway_id = $1 and clock = 'unsynced'"),
    audit_passed: (await cloud.cli('audit', gateway.id)).status === 0,
  };
}

export async function runCampaign(scope: Scope, plan: Plan, progress: (step: string) => void = () => {}): Promise<Report> {
  const postgres = await startPostgres(scope);
  const cloud = await CloudRig.start(scope, { DATABASE_URL: postgres.url });
  const site = await SiteUnderTest.build(scope, cloud, 'site', true);
  const parts = { site, cloud, postgres };
  const recoveries = new Map<string, number[]>([['start to first accepted reading', site.restartMs]]);
  await site.boot();
  // First, while the store is small: a full disk is only felt once the store's own free pages are used up.
  for (const [name, inflict] of Object.entries(FAULTS).reverse()) {
    for (let round = 1; round <= plan.rounds; round++) {
      progress(`${name}, ${round} of ${plan.rounds}`);
      await site.gateway.drained();
      await awhile();
      await inflict(parts);
      const healedAtMs = performance.now();
      await site.gateway.drained();
      if (!name.startsWith('full')) recoveries.set(name, [...(recoveries.get(name) ?? []), performance.now() - healedAtMs]);
    }
  }
  await cutPowerRepeatedly(site, plan.powerCuts, 0.4, progress);
  const result = await settle(parts);

  const careless = await SiteUnderTest.build(scope, cloud, 'control', false);
  careless.link.set('down');
  await careless.boot();
  await cutPowerRepeatedly(careless, plan.controlCuts, 0, (step) => progress(`control: ${step}`));
  const control = await settle({ ...parts, site: careless });

  const isClean = result.lost + result.duplicated + result.conflicting + result.listed_losses === 0 && result.audit_passed;
  const recovery_ms = Object.fromEntries([...recoveries].map(([name, times]) => [name, spreadOf(times)]));
  return { plan, result, control, recovery_ms, passed: isClean && result.refused_polls > 0 && control.lost > 0 };
}
