import type { FastifySchema } from 'fastify';
import * as z from 'zod';
import { deviceIdSchema, gatewayIdSchema } from '../../../shared/ids.ts';
import type { Role } from './roles.ts';

export const ofGateway = z.object({ id: gatewayIdSchema });
export const ofDevice = z.object({ id: deviceIdSchema });

type RouteOptions = <Schema extends FastifySchema>(
  role: Role,
  summary: string,
  schema: Schema,
) => { config: { role: Role }; schema: Schema };

/** Makes the options of routes: the role that each needs, and its schemas, which the OpenAPI document lists under `tag`. */
export function routesTagged(tag: string): RouteOptions {
  return (role, summary, schema) => ({ config: { role }, schema: { tags: [tag], summary, ...schema } });
}
