import * as z from 'zod';
import { deviceIdSchema, gatewayIdSchema } from '../../shared/ids.ts';
import { plainText, ratioSchema } from '../../shared/records/layout.ts';
import { timeSchema } from '../../shared/text/time.ts';
import type { CloudContext } from '../platform/feature.ts';
import { routesTagged } from '../platform/http/routes.ts';
import { deviceKeyOf } from '../platform/lookup.ts';
import { pagedSchemas } from '../platform/paging.ts';
import { type Detail, detailSchema, listDevices, readDetail } from './detail.ts';
import { changeOfPatch, devicePatchSchema } from './device-change.ts';
import { changeDevice, moveDevice, removeDevice, removeRatio, restoreDevice } from './devices.ts';
import { listRatios, type Ratio } from './ratios.ts';

export interface DetailCache {
  /** Throws NotFound. */
  read(id: string): Promise<Detail>;
  /** Call after committing a change, so that the caller's next read shows it. */
  invalidate(id: string): Promise<void>;
}

const route = routesTagged('devices');
const params = z.object({ id: deviceIdSchema });
const kindSchema = z.enum(['ct', 'vt']);
const validFromSchema = timeSchema({ zone: 'utc' });
const detailResponse = { 200: detailSchema };
const ratiosResponse = {
  200: z.object({
    ratios: z.array(z.object({ kind: kindSchema, ratio: z.number(), valid_from: z.string(), valid_to: z.string().nullable() })),
  }),
};
const filters = {
  gateway: gatewayIdSchema.optional(),
  project: plainText(128).optional(),
  removed: z.stringbool().optional().describe('List the removed devices instead'),
};
const BY_ID = { cursor: deviceIdSchema, next: z.string(), formerName: 'after' };

export function addDeviceRoutes({ api, db, log, clock }: CloudContext, cache: DetailCache): void {
  async function changed(id: string, caller: { name: string }, verb: string): Promise<void> {
    log.info(`${caller.name} ${verb} device ${id}`);
    await cache.invalidate(id);
  }
  async function changedDetail(id: string, caller: { name: string }, verb: string): Promise<Detail> {
    await changed(id, caller, verb);
    return readDetail(db, id, clock.now());
  }
  async function changedRatios(id: string, caller: { name: string }): Promise<{ ratios: Ratio[] }> {
    await changed(id, caller, 'changed a ratio of');
    return { ratios: await listRatios(db, id) };
  }

  const page = pagedSchemas(BY_ID, filters, { devices: z.array(detailSchema) });
  api.get('/devices', route('viewer', 'Devices, by id', page), async ({ query }) => {
    const { items, next } = await listDevices(db, query, clock.now());
    return { devices: items, next };
  });
  api.get('/devices/:id', route('viewer', "A device's detail", { params, response: detailResponse }), ({ params: { id } }) =>
    cache.read(id),
  );
  api.patch(
    '/devices/:id',
    route('operator', 'Change a device', { params, body: devicePatchSchema, response: detailResponse }),
    async ({ params: { id }, body, caller }) => {
      await changeDevice(db, id, changeOfPatch(body), clock);
      return changedDetail(id, caller, 'changed');
    },
  );
  api.delete(
    '/devices/:id',
    route('admin', 'Remove a device. Its history stays, and new records are parked', {
      params,
      response: { 200: params.extend({ removed: z.boolean() }) },
    }),
    async ({ params: { id }, caller }) => {
      await removeDevice(db, id);
      await changed(id, caller, 'removed');
      return { id, removed: true };
    },
  );
  api.post(
    '/devices/:id/restore',
    route('admin', 'Bring a removed device back', { params, response: detailResponse }),
    async ({ params: { id }, caller }) => {
      await restoreDevice(db, id);
      return changedDetail(id, caller, 'restored');
    },
  );
  const target = z.strictObject({ gateway: gatewayIdSchema });
  api.post(
    '/devices/:id/move',
    route('admin', 'Give a device to another gateway', { params, body: target, response: detailResponse }),
    async ({ params: { id }, body, caller }) => {
      await moveDevice(db, id, body.gateway, clock.now());
      return changedDetail(id, caller, 'moved');
    },
  );

  const ofRatios = { params, response: ratiosResponse };
  api.get(
    '/devices/:id/ratios',
    route('viewer', 'The ratios set in the cloud, and when each holds', ofRatios),
    async ({ params: { id } }) => {
      await deviceKeyOf(db, id);
      return { ratios: await listRatios(db, id) };
    },
  );
  const newRatio = z.strictObject({
    kind: kindSchema,
    ratio: ratioSchema,
    valid_from: validFromSchema.optional().describe('By default, now'),
    replace_later: z.boolean().optional().describe('Drop the ratios that start later'),
  });
  api.put(
    '/devices/:id/ratios',
    route('operator', 'Set or correct a ratio from a given time', { ...ofRatios, body: newRatio }),
    async ({ params: { id }, body, caller }) => {
      const change = { [`${body.kind}Ratio`]: body.ratio, fromMs: body.valid_from, replaceLater: body.replace_later };
      await changeDevice(db, id, change, clock);
      return changedRatios(id, caller);
    },
  );
  const oneRatio = z.strictObject({ kind: kindSchema, valid_from: validFromSchema });
  api.delete(
    '/devices/:id/ratios',
    route('operator', 'Take back the ratio that starts at a time', { ...ofRatios, querystring: oneRatio }),
    async ({ params: { id }, query, caller }) => {
      await removeRatio(db, id, query.kind, query.valid_from);
      return changedRatios(id, caller);
    },
  );
}
