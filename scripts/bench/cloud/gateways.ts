// Gateways of the reference workload, as the cloud sees them.
import { connectPostgres } from '../../../cloud/platform/db/postgres.ts';
import { addGateway } from '../../../cloud/registry/gateways.ts';
import { VARIABLES } from '../../../gateway/simulate/electrical.ts';
import type { Layout } from '../../../shared/records/layout.ts';
import { layoutOf } from '../../rigs/scripted-gateway.ts';
import type { Cloud } from '../holdfast.ts';

const CT_RATIO = 40;

/** Currents, powers and energies pass through a transformer, which makes them dearer to read. */
export function layoutsOf(gateway: string, devices: number, everyMs = 1000): Layout[] {
  const points = VARIABLES.map((name) => ({
    name,
    type: 'f32' as const,
    counter: name.startsWith('E_'),
    ct: /^(IRMS|P|Q|E)_/.test(name),
  }));
  return Array.from({ length: devices }, (_, index) =>
    layoutOf(`${gateway}.m${index + 1}`, points, { everyMs, ctRatio: CT_RATIO }),
  );
}

/** Their tokens, in the same order. A process for each, as the CLI would need, takes minutes. */
export async function registerGateways({ postgres }: Cloud, ids: string[]): Promise<string[]> {
  const db = connectPostgres(postgres.url);
  try {
    return await db.transaction(async (tx) => {
      const tokens: string[] = [];
      for (const id of ids) tokens.push(await addGateway(tx, id));
      return tokens;
    });
  } finally {
    await db.close();
  }
}
