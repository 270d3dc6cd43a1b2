// The gateway's calls to the cloud, repeated until they are answered, on whichever connection there is.
import { STATE_TOPIC } from '../../shared/wire/calls.ts';
import type { MessageOf } from '../../shared/wire/messages.ts';

/** A connection to a cloud that takes calls. */
export interface CallLink {
  nextId(): number;
  send(call: Omit<MessageOf<'call'>, 'epoch'>): void;
  /** Whether readings or alarms are waiting for the link. Large transfers give way to them. */
  hasBacklog(): boolean;
  /** Null until the link has been busy enough to show it. */
  bytesPerSecond(): number | null;
}

export interface Reply {
  body: unknown;
  data: Buffer;
}

/** The cloud answered, and said no. */
export class CallRefused extends Error {}

interface OpenCall extends Pick<MessageOf<'call'>, 'topic' | 'body' | 'blocks'> {
  id: number | null;
  tries: number;
  dueMs: number;
  settle(reply: MessageOf<'reply'>): void;
}

const FIRST_REPEAT_MS = 10_000;
const MAX_REPEAT_MS = 900_000;

export class Calls {
  link: CallLink | null = null;
  readonly #open = new Set<OpenCall>();
  readonly #listeners = new Map<string, () => void>();
  readonly #parts: Record<string, unknown> = {};
  #revision = 0;
  #reporting: AbortController | null = null;

  constructor(private readonly monoMs: () => number) {}

  /** Waits through any outage. Rejects with CallRefused, or when `signal` aborts. */
  call(topic: string, body?: unknown, { data, signal }: { data?: Buffer; signal?: AbortSignal } = {}): Promise<Reply> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const abort = (): void => {
        this.#open.delete(call);
        reject(signal?.reason);
      };
      const settle = (reply: MessageOf<'reply'>): void => {
        this.#open.delete(call);
        signal?.removeEventListener('abort', abort);
        if (reply.refusal === undefined) resolve({ body: reply.body, data: Buffer.concat(reply.blocks) });
        else reject(new CallRefused(reply.refusal));
      };
      const call: OpenCall = { topic, body, blocks: data ? [data] : [], id: null, tries: 0, dueMs: 0, settle };
      signal?.addEventListener('abort', abort);
      this.#open.add(call);
      this.tick();
    });
  }

  /** The cloud nudges again at each heartbeat while its reason lasts, so `listener` may find its work under way. */
  onNudge(topic: string, listener: () => void): void {
    this.#listeners.set(topic, listener);
  }

  /** Keeps the cloud's copy of this part up to date. It is sent again on each connection, so keep it small. */
  report(part: string, value: unknown): void {
    if (JSON.stringify(value) === JSON.stringify(this.#parts[part])) return;
    this.#parts[part] = structuredClone(value);
    this.#sendState();
  }

  /** With a link after each welcome, since the cloud may have been restored. With null when the connection is gone. */
  attach(link: CallLink | null): void {
    this.link = link;
    for (const call of this.#open) Object.assign(call, { id: null, tries: 0, dueMs: 0 });
    this.#sendState();
  }

  receive(message: MessageOf<'reply'> | MessageOf<'nudge'>): void {
    if (message.type === 'nudge') for (const topic of message.topics) this.#listeners.get(topic)?.();
    else [...this.#open].find(({ id }) => id === message.id)?.settle(message);
  }

  /** About once a second. */
  tick(): void {
    const { link } = this;
    if (!link) return;
    for (const call of this.#open) {
      if (call.dueMs > this.monoMs()) continue;
      call.id ??= link.nextId();
      call.dueMs = this.monoMs() + Math.min(MAX_REPEAT_MS, FIRST_REPEAT_MS * 2 ** call.tries++);
      link.send({ type: 'call', id: call.id, topic: call.topic, body: call.body, blocks: call.blocks });
    }
  }

  #sendState(): void {
    this.#reporting?.abort();
    this.#reporting = this.link && new AbortController();
    if (!this.#reporting) return;
    // Given up only for a newer state. One that the cloud refuses is in the cloud's log.
    this.call(STATE_TOPIC, { revision: ++this.#revision, parts: this.#parts }, this.#reporting).catch(() => {});
  }
}
