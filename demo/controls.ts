// The visitor's switches, and the panel that shows them in the console. A real cloud has neither.
import { readFileSync } from 'node:fs';
import type { FastifyInstance } from 'fastify';
import * as z from 'zod';
import type { Status } from '../gateway/status/status.ts';
import { packagePath } from '../shared/package.ts';
import { hashToken } from '../shared/secrets.ts';

const PANEL_TAGS = '<link rel="stylesheet" href="demo/panel.css"><script type="module" src="demo/panel.js"></script>';
const changesSchema = z.strictObject({ uplink_cut: z.boolean(), meter_silent: z.boolean(), overvoltage: z.boolean() }).partial();

export type Switches = Required<z.infer<typeof changesSchema>>;

export interface Controls {
  switches: Readonly<Switches>;
  set(changes: Partial<Switches>): void;
  /** Asked of the gateway itself, so it is known while the cloud cannot know. */
  status(): Promise<Status>;
}

export function serveControls(http: FastifyInstance, controls: Controls, token: string): void {
  for (const [ending, type] of Object.entries({ js: 'text/javascript', css: 'text/css' })) {
    const file = readFileSync(packagePath(`dist/demo-panel.${ending}`));
    http.get(`/demo/panel.${ending}`, (_, reply) => reply.type(`${type}; charset=utf-8`).send(file));
  }
  http.addHook('onSend', async (request, _, page) =>
    request.routeOptions.url === '/' ? String(page).replace('</head>', `${PANEL_TAGS}</head>`) : page,
  );
  http.route({
    method: ['GET', 'POST'],
    url: '/demo/controls',
    async handler(request, reply) {
      reply.header('cache-control', 'no-store');
      if (!hashToken(request.headers.authorization ?? '').equals(hashToken(`Bearer ${token}`)))
        return reply.code(401).send({ error: 'Send the token of the link that the demo printed.' });
      const changes = changesSchema.safeParse(request.body ?? {});
      if (!changes.success) return reply.code(400).send({ error: z.prettifyError(changes.error) });
      controls.set(changes.data);
      const { link, outbox } = await controls.status();
      return { ...controls.switches, connected: link.state === 'connected', queued: outbox.pending };
    },
  });
}
