// What goes wrong at each step, and what operators do meanwhile.
import { backUpOrRestoreCloud, damageStore } from './damage.ts';
import { PULSES } from './plant.ts';

const DAY_MS = 86_400_000;
const NOT_FOUND = [400, 404, 409];

function disturbPlant(run) {
  const { plant } = run;
  if (run.fault(0.08)) plant.level = plant.level === 10 ? 90 : 10;
  if (run.fault(0.04)) plant.temperature = plant.temperature === 215 ? 0x8000 : 215;
  // Not in a counter's first readings, when nothing could tell a spike.
  if (run.fault(0.02) && plant.spikesLeft < -5) plant.spikesLeft = 1;
  if (run.fault(0.05)) {
    const kind = run.pick('late', 'duplicate', 'drop', 'corrupt', 'noise');
    plant.meter.inject({ kind, delayMs: run.random() * 2500, times: 1 });
  }
}

/** Each machine errs by amounts of its own, or they would rightly believe each other. The cloud's two clocks may be one. */
async function disturbClocks(run) {
  const { gateway, cloud } = run;
  if (run.fault(0.02)) gateway.setClock(run.pick(0, 0, -DAY_MS, 3_600_000, -run.trueMs()), run.chance(0.5));
  if (!run.fault(cloud.errors.process || cloud.errors.database ? 0.08 : 0.015)) return;
  const errorMs = run.pick(0, 0, -40 * DAY_MS, 365 * DAY_MS);
  const [process, database] = run.pick([errorMs, 0], [0, errorMs], [errorMs, errorMs]);
  const restarts = run.chance(0.4);
  if (restarts) await cloud.stop();
  cloud.errors = { process, database };
  await (restarts ? cloud.start() : cloud.showTime());
  if (errorMs !== 0) run.struck.add('wrong cloud clock');
}

async function operate(run) {
  const { cloud } = run;
  if (run.fault(0.02)) await cloud.api('PATCH', 'devices/pump', { calibration: { ct_ratio: run.pick(1, 2, 3) } }, NOT_FOUND);
  if (run.fault(0.02)) {
    const when = [{ type: 'threshold', variable: 'level', operator: '>', value: run.pick(5, 50, 500) }];
    await cloud.api(
      'POST',
      'rules',
      { name: run.pick('Fleet A', 'Fleet B'), devices: ['pump'], when, on_trigger: { inbox: true } },
      NOT_FOUND,
    );
  }
  if (run.commands.length < PULSES && run.fault(0.04)) {
    const [name, lastsMs] = [`pulse${run.commands.length}`, run.pick(2000, 20_000)];
    const asked = await cloud.api('POST', 'devices/pump/commands', { id: name, name, expires_in: `${lastsMs}ms` }, NOT_FOUND);
    if (asked) run.commands.push({ id: asked.id, expiresAtMs: run.trueMs() + lastsMs });
  }
}

export async function moveDevices({ plant, cloud, gateway }) {
  for (const { id } of plant.config().devices) await cloud.api('POST', `devices/${id}/move`, { gateway: gateway.id }, NOT_FOUND);
}

async function giveNewId(run) {
  run.gateway.id = `site-${++run.ids}`;
  await run.tokens.addGateway();
  await moveDevices(run);
  // A restore would bring back a cloud that does not know the new id.
  run.backup = null;
  run.struck.add('new id');
}

async function disturbGateway(run) {
  const { gateway, plant } = run;
  if (gateway.daemon && run.versions.areEditedAtSite && run.fault(0.05)) {
    Object.assign(
      plant.settings,
      run.pick({ bus: run.pick('rs485', 'line') }, { scale: run.pick(1, 10) }, { limit: run.pick(50, 60) }),
    );
    void gateway.reload();
  }
  if (run.fault(0.003)) run.crashesLeft = 12;
  const isLooping = run.isFaulty && run.crashesLeft > 0;
  if (gateway.daemon && (gateway.isDying || isLooping || run.fault(0.03))) {
    gateway.stop(gateway.isDying || isLooping ? 'crash' : run.pick('clean', 'crash'));
    if (isLooping && --run.crashesLeft === 0) run.struck.add('crash loop');
    run.wasStopped = !isLooping;
  } else if (gateway.daemon) gateway.isDying = run.fault(0.01);
  if (!run.wasStopped || !gateway.mayStart) return;
  run.wasStopped = false;
  if (run.fault(0.5)) gateway.reboot(run.pick(0, -1e6 - run.random() * 1e8));
  if (run.isDestructive && run.fault(0.4)) damageStore(run);
  if (run.fault(0.1)) await giveNewId(run);
}

export async function disturb(run) {
  const { link, gateway } = run;
  if (run.fault(0.04)) link.isDown = !link.isDown;
  if (run.fault(0.02)) link.dropConnections();
  if (run.fault(0.03) && (run.isDestructive || gateway.outbox.when_full !== 'drop_oldest'))
    gateway.diskIsFull = !gateway.diskIsFull;
  if (run.isDestructive && run.fault(0.02)) await backUpOrRestoreCloud(run);
  disturbPlant(run);
  await disturbClocks(run);
  await operate(run);
  await run.tokens.disturb();
  await run.versions.disturb();
  await disturbGateway(run);
}
