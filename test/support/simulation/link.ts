// Between the gateway and the cloud: a broker and a network that lose, double, delay, reorder and corrupt frames.
export class SimulatedLink {
  isDown = false;
  inTransit = [];
  sent = 0;
  #connections = new Set();
  #onFrame = null;
  #authenticate = null;

  constructor(run) {
    this.run = run;
    this.lossRate = run.pick(0, 0.05, 0.3);
    this.isBehindBroker = run.pick(false, true);
  }

  /** The cloud's end. */
  listen(onFrame, authenticate) {
    this.#onFrame = onFrame;
    this.#authenticate = authenticate ?? ((gateway, password) => this.run.tokens.passwords.get(gateway) === password);
    const of = (gateway) => [...this.#connections].filter((connection) => connection.gateway === gateway);
    return {
      send: (gateway, frame) => this.#transmit(frame, (copy) => of(gateway).map((connection) => connection.onFrame?.(copy))),
      reaches: (gateway) => of(gateway).length > 0,
      disconnect: (gateway) => this.isBehindBroker || of(gateway).map(({ end }) => end()),
      isReady: () => true,
      close: async () => {
        this.#onFrame = null;
        this.dropConnections();
      },
    };
  }

  /** The gateway's end. `isAlive` turns false when its process has crashed. */
  async open({ gateway, will, signal, credentials }, isAlive) {
    const isCut = () => this.isDown || !this.#onFrame || !isAlive() || signal.aborted;
    if (isCut()) throw new Error('no route to the cloud');
    // A run without tokens lets every gateway in.
    const isAdmitted = !this.run.tokens || (await this.#authenticate(gateway, credentials.token));
    // The cloud may have taken a token, and the gateway not hear of it.
    if (isCut() || this.run.fault(0.1)) throw new Error('cut before the answer');
    if (!isAdmitted) throw Object.assign(new Error('not authorised'), { code: 5 });
    const toCloud = (frame) => this.#transmit(frame, (copy) => this.#onFrame?.(gateway, copy));
    const connection = { gateway, isAlive };
    const closed = new Promise((resolve) => {
      connection.end = () => {
        if (this.#connections.delete(connection)) toCloud(will);
        resolve();
      };
    });
    this.#connections.add(connection);
    signal.addEventListener('abort', connection.end);
    return {
      publish: (frame) => this.#connections.has(connection) && toCloud(frame),
      onFrame: (onFrame) => Object.assign(connection, { onFrame }),
      closed,
    };
  }

  dropConnections(which = () => true) {
    for (const connection of this.#connections) if (which(connection)) connection.end();
  }

  /** A function that delivers one of the frames that are due. */
  takeDue() {
    const { run } = this;
    const due = this.inTransit.filter(({ atMs }) => atMs <= run.trueMs());
    const frame = run.isFaulty ? run.pick(...due) : due[0];
    if (frame) this.inTransit.splice(this.inTransit.indexOf(frame), 1);
    return frame?.arrive;
  }

  #transmit(frame, arrive) {
    const { run } = this;
    this.sent++;
    if (this.isDown || run.fault(this.lossRate)) return;
    for (let copies = run.fault(0.1) ? 2 : 1; copies > 0; copies--) {
      const copy = Buffer.from(frame);
      if (run.fault(0.02)) copy[Math.floor(run.random() * copy.length)] ^= 4;
      this.inTransit.push({ arrive: () => arrive(copy), atMs: run.trueMs() + (run.fault(0.15) ? run.random() * 9000 : 0) });
    }
  }
}
