// Connects to a name that has several addresses, by racing them (RFC 8305). Node's own way abandons each attempt after
// 250 ms, so a slow link with one working address never connects.
import dns, { type LookupAddress } from 'node:dns';
import { connect, isIP, type Socket, type TcpNetConnectOpts } from 'node:net';
import { codeOf } from '../../shared/errors.ts';

/** The head start of each attempt over the next. */
const STAGGER_MS = 250;
/** These say only that the site lacks that kind of address, so any other failure is the one to report. */
const NO_ROUTE = /^(ENETUNREACH|EADDRNOTAVAIL|EAFNOSUPPORT)$/;

/** In the resolver's order, but with the two families taking turns. */
function interleaved(addresses: LookupAddress[]): string[] {
  const preferred = addresses.filter(({ family }) => family === addresses[0]?.family);
  const others = addresses.filter(({ family }) => family !== addresses[0]?.family);
  return addresses.flatMap((_, index) => [preferred[index], others[index]].flatMap((entry) => entry?.address ?? []));
}

/** Resolves with the first socket that connects. It has no time limit but `signal`, which ends only the attempts. */
export function connectTcp(options: TcpNetConnectOpts & { host: string }, signal: AbortSignal): Promise<Socket> {
  return new Promise((resolve, reject) => {
    const attempts = new Set<Socket>();
    const errors: unknown[] = [];
    let waiting: string[] = [];
    let timer: NodeJS.Timeout | undefined;

    function finish(): void {
      clearTimeout(timer);
      signal.removeEventListener('abort', abort);
      for (const socket of attempts) socket.destroy();
    }

    function fail(error: unknown): void {
      finish();
      reject(error);
    }

    function abort(): void {
      fail(signal.reason);
    }

    function tryNext(): void {
      clearTimeout(timer);
      const host = waiting.shift();
      if (host === undefined) {
        if (attempts.size === 0) fail(errors.find((error) => !NO_ROUTE.test(codeOf(error))) ?? errors[0]);
        return;
      }
      const socket = connect({ ...options, host });
      const onError = (error: Error): void => {
        attempts.delete(socket);
        errors.push(error);
        tryNext();
      };
      attempts.add(socket);
      socket.once('error', onError).once('connect', () => {
        attempts.delete(socket.off('error', onError));
        finish();
        resolve(socket);
      });
      if (waiting.length > 0) timer = setTimeout(tryNext, STAGGER_MS);
    }

    function race(error: Error | null, addresses: LookupAddress[]): void {
      if (error || signal.aborted) {
        fail(error ?? signal.reason);
        return;
      }
      waiting = interleaved(addresses);
      tryNext();
    }

    signal.addEventListener('abort', abort);
    const family = isIP(options.host);
    if (family) race(null, [{ address: options.host, family }]);
    else dns.lookup(options.host, { all: true, hints: dns.ADDRCONFIG }, race);
  });
}
