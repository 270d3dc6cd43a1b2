import { randomBytes } from 'node:crypto';
import { connectAsync, type IClientOptions, type MqttClient } from 'mqtt';
import { GOOD_HEALTH } from '../../demo/good-health.ts';
import { encodeBlock } from '../../shared/codec/block.ts';
import type { Layout, LayoutPoint } from '../../shared/records/layout.ts';
import type { EventKind, GatewayEvent, Reading, StreamRecord } from '../../shared/records/record.ts';
import { decodeFrame, encodeFrame } from '../../shared/wire/frame.ts';
import type { Message, MessageOf } from '../../shared/wire/messages.ts';
import { clientId, downTopic, upTopic } from '../../shared/wire/topics.ts';

export function layoutOf(
  device: string,
  points: (Partial<LayoutPoint> & { name: string })[],
  rest: Partial<Layout> = {},
): Layout {
  const full = points.map(
    (point): LayoutPoint => ({ type: 'f64', unit: '', scale: 1, ct: false, vt: false, counter: false, ...point }),
  );
  return { device, name: device, profile: null, everyMs: 1000, ctRatio: null, vtRatio: 1, points: full, ...rest };
}

export function reading(layout: number, wallMs: number, values: number[], rest: Partial<Reading> = {}): Reading {
  return { kind: 'reading', monoMs: 0, wallMs, synced: true, layout, values, qualities: null, ...rest };
}

export function event(kind: EventKind, wallMs: number, body: object, rest: Partial<GatewayEvent> = {}): GatewayEvent {
  return { kind, monoMs: 0, wallMs, synced: true, body: JSON.stringify(body), ...rest };
}

/** Speaks the wire protocol one message at a time, for tests and load that need exact records or thousands of gateways. */
export class ScriptedGateway {
  readonly epoch: string;
  /** Everything the cloud has sent. */
  readonly received: Message[] = [];
  readonly #answers = new Map<number, (answer: Message) => void>();
  readonly #connection = randomBytes(4).readUInt32BE();
  #lastId = 0;
  #nextSeq = 1;

  private constructor(
    readonly id: string,
    readonly client: MqttClient,
    epoch: string,
  ) {
    this.epoch = epoch;
    client.on('error', () => {});
    client.on('message', (_, payload) => {
      const message = decodeFrame(payload);
      this.received.push(message);
      this.#answers.get(message.id)?.(message);
      this.#answers.delete(message.id);
    });
  }

  /** Connects, subscribes and says hello. Give the `epoch` of an earlier one to resend its records. */
  static async connect(
    url: string,
    id: string,
    token: string,
    options: IClientOptions & { epoch?: string } = {},
  ): Promise<ScriptedGateway> {
    const { epoch = randomBytes(8).toString('hex'), ...mqtt } = options;
    const client = await connectAsync(
      url,
      { clientId: clientId(id, epoch), username: id, password: token, reconnectPeriod: 0, ...mqtt },
      false,
    );
    const gateway = new ScriptedGateway(id, client, epoch);
    await client.subscribeAsync(downTopic(id));
    await gateway.hello();
    return gateway;
  }

  ask(message: Omit<Message, 'epoch' | 'id'> & Record<string, unknown>): Promise<Message> {
    const id = ++this.#lastId;
    this.client.publish(upTopic(this.id), encodeFrame({ epoch: this.epoch, id, ...message } as Message));
    return new Promise((resolve) => this.#answers.set(id, resolve));
  }

  hello(fields: Partial<MessageOf<'hello'>> = {}): Promise<Message> {
    const epochs = [{ id: this.epoch, number: 1, bootId: this.epoch, lastSeq: 0, endKnown: false, trueOffsetMs: null }];
    return this.ask({ type: 'hello', ...this.#signOfLife(), after: null, epochs, ...fields });
  }

  heartbeat(fields: Partial<MessageOf<'heartbeat'>> = {}): Promise<Message> {
    return this.ask({
      type: 'heartbeat',
      ...this.#signOfLife(),
      health: GOOD_HEALTH,
      disowned: [],
      trueOffsetMs: null,
      ...fields,
    });
  }

  /** Sends records, by default at the next seq. `layouts` are numbered from 1. */
  send(
    records: StreamRecord[],
    options: { firstSeq?: number; layouts?: Layout[]; trueOffsetMs?: number } = {},
  ): Promise<Message> {
    const { firstSeq = this.#nextSeq, trueOffsetMs } = options;
    this.#nextSeq = Math.max(this.#nextSeq, firstSeq + records.length);
    const layouts = options.layouts?.map((layout, index) => [index + 1, JSON.stringify(layout)]);
    return this.ask({ type: 'batch', blocks: [encodeBlock(this.epoch, { firstSeq, records })], layouts, trueOffsetMs });
  }

  /** Says goodbye, as a gateway's will does for it. */
  async close(): Promise<void> {
    if (this.client.connected) void this.ask({ type: 'bye', connection: this.#connection });
    await this.client.endAsync(!this.client.connected);
  }

  #signOfLife(): { connection: number; monoMs: number; settingsVersion: number } {
    return { connection: this.#connection, monoMs: Math.round(performance.now()), settingsVersion: 0 };
  }
}
