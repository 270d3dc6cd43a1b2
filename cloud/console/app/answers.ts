// The API's answers, typed by the server's own schemas, so that a change on either side fails the type check.
import type * as z from 'zod';
import type { auditSchema } from '../../api/audit.ts';
import type { consumptionSchema } from '../../api/consumption/consumption.ts';
import type { coverageSchema } from '../../api/coverage.ts';
import type { gatewayDetailSchema, gatewaySchema } from '../../api/gateways.ts';
import type { latestValuesSchema } from '../../api/latest.ts';
import type { seriesSchema } from '../../api/series.ts';
import type { declaredSchema, runSchema } from '../../commands/commands.ts';
import type { detailSchema } from '../../registry/detail.ts';
import type { alarmSchema } from '../../rules/inbox.ts';

export type { Caller } from '../../http/tokens.ts';
export type { Ratio } from '../../registry/ratios.ts';

type Json<T> = T extends Date ? string : T extends object ? { [Key in keyof T]: Json<T[Key]> } : T;
type Answer<Schema> = Json<z.infer<Schema>>;

export type Alarm = Answer<typeof alarmSchema>;
export type Audit = Answer<typeof auditSchema>;
export type CommandRun = Answer<typeof runSchema>;
export type Consumption = Answer<typeof consumptionSchema>;
export type Coverage = Answer<typeof coverageSchema>;
export type DeclaredCommand = Answer<typeof declaredSchema>;
export type Device = Answer<typeof detailSchema>;
export type Gateway = Answer<typeof gatewaySchema>;
export type GatewayDetail = Answer<typeof gatewayDetailSchema>;
export type Latest = Answer<typeof latestValuesSchema>;
export type Segment = Coverage['segments'][number];
export type Series = Answer<typeof seriesSchema>;

export interface Conflict {
  epoch: string;
  seq: number;
  received_time: string;
}

export interface Loss {
  epoch: string;
  first_seq: number | null;
  last_seq: number | null;
  reason: string;
  records: number;
  from_time: string | null;
  to_time: string | null;
}

export interface ParkedGroup {
  device_id: string | null;
  reason: string;
  owner_id: string | null;
  records: number;
  last_received: string;
}

export interface RuleGroup {
  name: string;
  description: string;
  origin: Alarm['origin'];
  status: string;
  refusal: string | null;
  enabled: boolean;
  match: 'all' | 'any' | 'not';
  triggered: boolean;
  trigger_count: number;
  last_trigger_time: string | null;
  rules: { text: string; enabled: boolean; result: boolean | null; value: string | null; duration_counter_sec: number | null }[];
}
