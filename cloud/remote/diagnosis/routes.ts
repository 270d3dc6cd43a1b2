import * as z from 'zod';
import { bundleName } from '../../../shared/diagnosis/bundle.ts';
import { MAX_OUTPUT_CHARACTERS } from '../../../shared/wire/diagnosis.ts';
import { Forbidden } from '../../platform/errors.ts';
import type { CloudContext } from '../../platform/feature.ts';
import { hasRole } from '../../platform/http/roles.ts';
import { ofGateway, routesTagged } from '../../platform/http/routes.ts';
import { BY_KEY, keySchema, limitSchema, pagedSchemas } from '../../platform/paging.ts';
import { versionSchema } from '../config/versions.ts';
import { addFound, choiceSchema } from './add-found.ts';
import { choicesOf, choicesSchema } from './choices.ts';
import {
  cancelDiagnosis,
  diagnosisSchema,
  listDiagnoses,
  outputSchema,
  readBundle,
  readDiagnosis,
  requestDiagnosis,
  requestSchema,
  roleFor,
} from './requests.ts';

const route = routesTagged('Remote diagnosis');
const params = ofGateway.extend({ request: keySchema });
const addedSchema = z.object({
  added: z.array(z.string()),
  notes: z.array(z.string()).describe("What it means for the site's template and data budget"),
  version: versionSchema,
  diff: z.string(),
});

export function addDiagnosisRoutes({ api, db }: CloudContext): void {
  api.get(
    '/gateways/:id/diagnosis-choices',
    route('operator', 'Whether a gateway can be diagnosed from here, and the names of its buses and devices', {
      params: ofGateway,
      response: { 200: choicesSchema },
    }),
    ({ params: { id } }) => choicesOf(db, id),
  );
  api.get(
    '/gateways/:id/diagnoses',
    route('operator', "A gateway's requests for a diagnosis, newest first", {
      params: ofGateway,
      ...pagedSchemas({ ...BY_KEY, limit: limitSchema(100, 20) }, {}, { diagnoses: z.array(diagnosisSchema) }),
    }),
    async ({ params: { id }, query }) => {
      const { items, next } = await listDiagnoses(db, id, query);
      return { diagnoses: items, next };
    },
  );
  api.post(
    '/gateways/:id/diagnoses',
    route(
      'operator',
      'Ask a gateway for a diagnosis. `restart`, `--direction`, and naming a port or an address, need the admin role',
      {
        params: ofGateway,
        body: requestSchema,
        response: { 202: diagnosisSchema },
      },
    ),
    async ({ params: { id }, body, caller }, reply) => {
      if (!hasRole(caller, roleFor(body)))
        throw new Forbidden('A restart, --direction, and naming a port or an address, need the admin role.');
      return reply.code(202).send(await db.transaction((tx) => requestDiagnosis(tx, id, body, caller.name)));
    },
  );
  api.get(
    '/gateways/:id/diagnoses/:request',
    route('operator', 'One request, with its progress and what it has printed', {
      params,
      querystring: z.strictObject({
        after: z.coerce.number().int().min(0).max(MAX_OUTPUT_CHARACTERS).default(0).describe('The `parts` of an earlier answer'),
      }),
      response: { 200: outputSchema },
    }),
    ({ params: { id, request }, query }) => readDiagnosis(db, id, request, query.after),
  );
  api.get(
    '/gateways/:id/diagnoses/:request/bundle',
    route('operator', 'The support bundle that a request fetched, as .tar.gz', { params }),
    async ({ params: { id, request } }, reply) => {
      const { archive, time } = await readBundle(db, id, request);
      return reply
        .type('application/gzip')
        .header('content-disposition', `attachment; filename="${bundleName(id, time)}"`)
        .send(archive);
    },
  );
  api.post(
    '/gateways/:id/diagnoses/:request/cancel',
    route('operator', 'Cancel a request. A scan keeps what it has found. 409 when it has ended', {
      params,
      response: { 200: diagnosisSchema },
    }),
    ({ params: { id, request }, caller }) => db.transaction((tx) => cancelDiagnosis(tx, id, request, caller.name)),
  );
  api.post(
    '/gateways/:id/diagnoses/:request/add',
    route('admin', "Add what a scan found to the gateway's configuration, as a new version", {
      params,
      body: choiceSchema.nullish(),
      response: { 200: addedSchema },
    }),
    ({ params: { id, request }, body, caller }) => db.transaction((tx) => addFound(tx, id, request, caller.name, body?.devices)),
  );
}
