import { freePort, HOLDFAST_CLOUD, mustRun, until } from '../../scripts/rigs/processes.ts';

/** Runs `holdfast-cloud … --json` and parses what it prints. */
export async function cloudJson(env, ...args) {
  return JSON.parse(await mustRun(HOLDFAST_CLOUD, [...args, '--json'], { env }));
}

/** A `holdfast-cloud serve` process that keeps its ports across restarts. It is not started yet. */
export async function replicaOf(scope, env, args = []) {
  const [mqttPort, httpPort] = [await freePort(), await freePort()];
  const replica = {
    mqttPort,
    httpPort,
    process: null,
    launch() {
      replica.process = scope.start(HOLDFAST_CLOUD, ['serve', '--mqtt-port', mqttPort, '--http-port', httpPort, ...args], {
        env,
      });
    },
    logged: (text) => until(`the replica logs "${text}"`, () => replica.process.output.stderr.includes(text)),
    async start() {
      replica.launch();
      await replica.logged(env.HOLDFAST_BROKER_URL ? 'Taking records' : 'Serving');
    },
  };
  return replica;
}
