import * as z from 'zod';
import type { CloudContext } from '../platform/feature.ts';
import { routesTagged } from '../platform/http/routes.ts';
import { BY_KEY, keySchema, pagedSchemas } from '../platform/paging.ts';
import { contactNameSchema, contactSchema, listContacts, newContactSchema, removeContact, saveContact } from './contacts.ts';
import { deliverySchema, findDelivery, listDeliveries, queueTestMessage, retryDelivery } from './deliveries.ts';
import {
  listTemplates,
  newTemplateSchema,
  removeTemplate,
  saveTemplate,
  templateNameSchema,
  templateSchema,
} from './templates.ts';

const route = routesTagged('Notifications');
const removedSchema = z.object({ name: z.string(), removed: z.literal(true) });

export function addContactRoutes({ api, db, clock }: CloudContext): void {
  const params = z.object({ name: contactNameSchema });
  api.get(
    '/contacts',
    route('operator', 'Who is told of alarms, without their secrets', {
      response: { 200: z.object({ contacts: z.array(contactSchema) }) },
    }),
    async () => ({ contacts: await listContacts(db) }),
  );
  api.put(
    '/contacts/:name',
    route('admin', 'Create or replace a contact', { params, body: newContactSchema, response: { 200: contactSchema } }),
    ({ params: { name }, body }) => saveContact(db, name, body),
  );
  api.delete(
    '/contacts/:name',
    route('admin', 'Remove a contact and what is pending for it', { params, response: { 200: removedSchema } }),
    ({ params: { name } }) => removeContact(db, name).then(() => ({ name, removed: true as const })),
  );
  api.post(
    '/contacts/:name/test',
    route('admin', 'Queue a test message, which is tried once', { params, response: { 202: deliverySchema } }),
    async ({ params: { name } }, reply) => reply.code(202).send(await queueTestMessage(db, name, clock.now())),
  );
}

export function addTemplateRoutes({ api, db }: CloudContext): void {
  const params = z.object({ name: templateNameSchema });
  api.get(
    '/templates',
    route('viewer', 'Message templates', { response: { 200: z.object({ templates: z.array(templateSchema) }) } }),
    async () => ({ templates: await listTemplates(db) }),
  );
  api.put(
    '/templates/:name',
    route('admin', 'Create or replace a template', { params, body: newTemplateSchema, response: { 200: templateSchema } }),
    ({ params: { name }, body }) => saveTemplate(db, name, body),
  );
  api.delete(
    '/templates/:name',
    route('admin', 'Remove a template', { params, response: { 200: removedSchema } }),
    ({ params: { name } }) => removeTemplate(db, name).then(() => ({ name, removed: true as const })),
  );
}

export function addDeliveryRoutes({ api, db, clock }: CloudContext): void {
  const params = z.object({ id: keySchema });
  const filters = {
    status: deliverySchema.shape.status.optional(),
    failing: z.stringbool().optional().describe('Not sent, after at least one attempt that failed'),
    contact: contactNameSchema.optional(),
    alarm: keySchema.optional(),
  };
  api.get(
    '/deliveries',
    route(
      'viewer',
      'Messages and their failures, newest first',
      pagedSchemas(BY_KEY, filters, { deliveries: z.array(deliverySchema) }),
    ),
    async ({ query }) => {
      const { items, next } = await listDeliveries(db, query);
      return { deliveries: items, next };
    },
  );
  api.get(
    '/deliveries/:id',
    route('viewer', 'One delivery', { params, response: { 200: deliverySchema } }),
    ({ params: { id } }) => findDelivery(db, id),
  );
  api.post(
    '/deliveries/:id/retry',
    route('operator', 'Try a delivery that was given up again', { params, response: { 202: deliverySchema } }),
    async ({ params: { id } }, reply) => reply.code(202).send(await retryDelivery(db, id, clock.now())),
  );
}
