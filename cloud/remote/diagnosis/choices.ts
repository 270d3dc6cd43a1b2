// What can be asked of a gateway, for a form.
import * as z from 'zod';
import type { Sql } from '../../platform/db/database.ts';
import { gatewayKeyOf } from '../../platform/lookup.ts';
import { siteOf } from '../config/review.ts';
import { isPending, lastRun, newestVersion } from '../config/versions.ts';
import { obstacleSql } from '../state.ts';

export const choicesSchema = z.object({
  obstacle: z.string().nullable().describe('Why the gateway cannot be diagnosed from here'),
  configure_obstacle: z.string().nullable().describe('Why no other bus can be scanned, and no finding added, from here'),
  buses: z.array(z.string()).describe('Those of the configuration that it last reported'),
  devices: z.array(z.string()),
  coming: z.array(z.string()).describe('The devices of a version that it has not yet confirmed'),
  undone: z.string().nullable().describe('Why the newest version is not in force, if it has failed'),
});

export type Choices = z.infer<typeof choicesSchema>;

const namesOf = (named: { name: string }[] = []): string[] => named.map(({ name }) => name);

export async function choicesOf(sql: Sql, gateway: string): Promise<Choices> {
  const key = await gatewayKeyOf(sql, gateway);
  const [obstacles] = await sql.query(
    `select ${obstacleSql('diagnose')} as obstacle, ${obstacleSql('configure')} as configure_obstacle
     from holdfast.gateways g where key = $1`,
    [key],
  );
  const [site, newest] = [siteOf(await lastRun(sql, key), gateway), await newestVersion(sql, key, 'true')];
  const hasFailed = newest && !isPending(newest) && !newest.ran_at;
  return {
    ...(obstacles as Choices),
    buses: namesOf(site?.buses),
    devices: namesOf(site?.devices),
    coming: newest && isPending(newest) ? namesOf(siteOf(newest, gateway)?.devices) : [],
    undone: hasFailed ? `Version ${newest.version} of the configuration is not in force: ${newest.reason}` : null,
  };
}
