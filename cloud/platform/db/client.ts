import { type ConnectionOptions, createSecureContext } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import pg from 'pg';
import { UsageError } from '../../../shared/errors.ts';
import type { Target } from './url.ts';

export type ClientClass = new (config?: pg.ClientConfig) => pg.Client;

/** pg binds the channel where it can, and otherwise signs in without. This hangs up before a password is sent. */
function insistOnChannelBinding({ connection }: pg.Client): void {
  const refuse = (): void =>
    void connection.stream.destroy(
      new UsageError('The database URL says channel_binding=require, and the server did not offer SCRAM over TLS.'),
    );
  let isBound = false;
  connection.once('authenticationCleartextPassword', refuse).once('authenticationMD5Password', refuse);
  connection.once('authenticationSASL', ({ mechanisms }) => mechanisms.includes('SCRAM-SHA-256-PLUS') || refuse());
  connection.once('authenticationSASLFinal', () => {
    isBound = true;
  });
  connection.once('readyForQuery', () => isBound || refuse());
}

/** Reads the certificate files for each connection, so that a renewal needs no restart, but parses them only when they change. */
function watchTls(target: Target): () => ConnectionOptions {
  let options = target.readTls();
  let secureContext = createSecureContext(options);
  return () => {
    try {
      const latest = target.readTls();
      if (!isDeepStrictEqual(latest, options)) [options, secureContext] = [latest, createSecureContext(latest)];
    } catch {
      // A file is being replaced. What was read before will do.
    }
    return { ...options, secureContext };
  };
}

export function clientClassOf(target: Target, usesTls: boolean): ClientClass {
  const tls = usesTls ? watchTls(target) : null;
  return class extends pg.Client {
    constructor(config?: pg.ClientConfig) {
      super({ ...config, ...target.config, ssl: tls?.() ?? false });
      // A broken connection also fails the query that is using it, which is where it is handled.
      this.on('error', () => {});
      if (target.mustBindChannel) insistOnChannelBinding(this);
    }
  };
}
