import type { FastifyInstance } from 'fastify';

export function serveConsole(_http: FastifyInstance): void {}
