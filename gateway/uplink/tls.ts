// TLS on an open socket. It resumes the last session, which spares the certificates' bytes.
import { isIP, type Socket } from 'node:net';
import { connect, createSecureContext, type TLSSocket } from 'node:tls';

/** A resumed session shows no certificate, so one is asked for at least this often. */
const VERIFY_EVERY_MS = 86_400_000;

/** `peer` is the address and the CA that the session was verified for. */
let saved: { peer: string; session: Buffer; verified: { atMs: number; validToMs: number } } | null = null;

/** Throws at once for a CA that cannot be read. The function starts the handshake. */
export function tlsTo(host: string, port: number, ca: string | null): (socket: Socket) => TLSSocket {
  const secureContext = createSecureContext({ ca: ca ?? undefined });
  const peer = JSON.stringify([host, port, ca]);
  return (socket) => {
    const isFresh = saved && performance.now() - saved.verified.atMs < VERIFY_EVERY_MS && Date.now() < saved.verified.validToMs;
    const offered = isFresh && saved?.peer === peer ? saved : null;
    // Forgotten unless it works, so that a session which the server chokes on costs one attempt.
    saved = null;
    const servername = isIP(host) ? undefined : host;
    const secured = connect({ socket, host, servername, secureContext, session: offered?.session, rejectUnauthorized: true });
    // A server need not give a new ticket for one that it has taken.
    secured.once('secureConnect', () => {
      if (secured.isSessionReused()) saved ??= offered;
    });
    // Node tells of a session only once the peer has been verified.
    return secured.on('session', (session) => {
      const verified =
        offered && secured.isSessionReused()
          ? offered.verified
          : { atMs: performance.now(), validToMs: Date.parse(secured.getPeerCertificate()?.valid_to) };
      saved = { peer, session, verified };
    });
  };
}
