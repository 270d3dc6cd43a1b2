// The real cloud, with all its hooks and workers, on the simulation's clocks, timers and link.
import { addApiToken } from '../../../cloud/access/api-tokens.ts';
import { startCloud } from '../../../cloud/serve.ts';

const BARRIER = 'barrier';

/** Lets the simulation know when the database is quiet, hand over notices at moments of its own, and copy the whole of it. */
export class ObservedDatabase {
  /** Called before and after each of ingest's commits. */
  mayCrash = () => {};
  #hasWorked = false;
  #busy = new Set();
  #channels = new Map();
  #notices = [];
  #tables = null;
  #gate = Promise.resolve();

  constructor(real) {
    this.real = real;
    const track = (begin) => {
      const work = this.#gate.then(begin);
      const done = work.catch(() => {}).then(() => this.#busy.delete(done));
      this.#busy.add(done);
      this.#hasWorked = true;
      return work;
    };
    this.db = {
      ...real,
      query: (...given) => track(() => real.query(...given)),
      transaction: (work, ...rest) => track(() => real.transaction(work, ...rest)),
      listen: (name, onNotice) => this.#listen(name, onNotice),
    };
    const crashing = async (work) => {
      const result = await real.transaction(async (tx) => {
        const inner = await work(tx);
        this.mayCrash();
        return inner;
      });
      this.mayCrash();
      return result;
    };
    this.ingestDb = { ...this.db, transaction: (work) => track(() => crashing(work)) };
  }

  #listen(name, onNotice) {
    if (!this.#channels.has(name)) {
      const channel = { listeners: [], passed: null };
      channel.ready = new Promise((resolve) => {
        channel.passed = resolve;
      });
      this.real.listen(name, (notice) =>
        notice === null || notice === BARRIER ? channel.passed() : this.#notices.push([name, notice]),
      );
      this.#channels.set(name, channel);
    }
    this.#channels.get(name).listeners.push(onNotice);
    this.#notices.push([name, null]);
  }

  /** SQL's own idea of the time, for defaults and labels, follows the simulation too. */
  async takeOverClock() {
    const [{ source }] = await this.real.query(`select pg_get_functiondef('holdfast.now'::regproc) as source`);
    await this.real.transaction((tx) =>
      tx.script(`create table if not exists simulated_clock as select now() as shows;
        ${source.replaceAll('clock_timestamp()', '(select shows from public.simulated_clock)')}`),
    );
  }

  setClock(ms) {
    return this.real.query('update simulated_clock set shows = $1', [new Date(ms)]);
  }

  /** As when the connection that listens is made again, which no restore of a real database can avoid. */
  relisten(name) {
    if (this.#channels.has(name)) this.#notices.push([name, null]);
    this.#hasWorked = true;
  }

  forgetListeners() {
    for (const channel of this.#channels.values()) channel.listeners = [];
  }

  /** Real answers take real time, so none may come while anything else moves. */
  async holdDuring(work) {
    let open: () => void;
    this.#gate = new Promise((resolve) => {
      open = resolve;
    });
    await work();
    open();
    await this.quiet();
  }

  async quiet() {
    do {
      await Promise.all(this.#busy);
      await new Promise(setImmediate);
    } while (this.#busy.size > 0);
  }

  /** Notices come on connections of their own, so each channel is flushed with one more. False if there can be none. */
  async handOverNotices() {
    if (!this.#hasWorked) return false;
    this.#hasWorked = false;
    const channels = [...this.#channels.values()];
    await Promise.all(channels.map(({ ready }) => ready));
    const passed = channels.map((channel) => new Promise((resolve) => Object.assign(channel, { passed: resolve })));
    await this.real.query('select pg_notify(name, $2) from unnest($1::text[]) as name', [[...this.#channels.keys()], BARRIER]);
    await Promise.all(passed);
    for (const [name, notice] of this.#notices.splice(0).sort(([a], [b]) => a.localeCompare(b)))
      for (const listener of this.#channels.get(name).listeners) listener(notice);
    await this.quiet();
    return true;
  }

  async backUp() {
    this.#tables ??= await this.real.query(
      `select table_name as name, string_agg(quote_ident(column_name), ', ') as columns
       from information_schema.columns join information_schema.tables using (table_schema, table_name)
       where table_schema = 'holdfast' and table_type = 'BASE TABLE' and is_generated = 'NEVER' group by table_name`,
    );
    const rows = await this.real.query(
      this.#tables
        .map(({ name }) => `select '${name}' as name, array_agg(t::text)::text as rows from holdfast.${name} t`)
        .join(' union all '),
    );
    const sequences = await this.real.query(
      `select sequencename as name, last_value from pg_sequences where schemaname = 'holdfast'`,
    );
    return { rows: rows.filter((table) => table.rows), sequences };
  }

  async restore({ rows, sequences }) {
    await this.real.transaction(async (tx) => {
      await tx.script(`set local session_replication_role = replica;
        ${this.#tables.map(({ name }) => `delete from holdfast.${name};`).join('')}
        ${sequences.map(({ name, last_value }) => `select setval('holdfast.${name}', ${last_value ?? 1}, ${last_value !== null});`).join('')}`);
      for (const table of rows) {
        const { name, columns } = this.#tables.find(({ name }) => name === table.name);
        await tx.query(
          `insert into holdfast.${name} (${columns}) overriding system value
           select ${columns} from unnest($1::text::holdfast.${name}[])`,
          [table.rows],
        );
      }
    });
  }
}

export class SimulatedCloud {
  /** How far each of its clocks is ahead. */
  errors = { process: 0, database: 0 };
  #running = null;

  constructor(run, database) {
    Object.assign(this, { run, database });
    // As a connection that the server drops.
    database.mayCrash = () => {
      if (run.fault(0.02)) throw Object.assign(new Error('the database crashed'), { code: '57P02' });
    };
  }

  showTime() {
    return this.database.setClock(this.run.trueMs() + this.errors.database);
  }

  async start() {
    const { run, database } = this;
    await this.showTime();
    this.token ??= await addApiToken(database.db, 'simulation', 'admin', 'test');
    this.#running = await startCloud({
      ...{ db: database.db, ingestDb: database.ingestDb, log: run.logOf('cloud'), host: '127.0.0.1', mqttPort: 0, httpPort: 0 },
      clocks: {
        monoMs: run.timers.nowMs,
        processMs: () => run.trueMs() + this.errors.process,
        databaseMs: () => run.trueMs() + this.errors.database,
      },
      schedule(ms, then) {
        const timer = run.timers.create(() => {
          timer.dispose();
          then();
        });
        timer.set(run.timers.nowMs() + ms);
        return timer.dispose;
      },
      broker: run.link.isBehindBroker ? { url: 'mqtt://127.0.0.1:1883' } : undefined,
      transport: (onFrame, authenticate) => run.link.listen(onFrame, authenticate),
      extendHttp: (http) => Object.assign(this, { http }),
    });
    await database.quiet();
  }

  async stop() {
    await this.#running?.stop();
    this.#running = null;
    this.database.forgetListeners();
  }

  /** `allowed` are the statuses that are no failure beside 2xx. */
  async api(method, path, payload, allowed = []) {
    const headers = { authorization: `Bearer ${this.token}` };
    const answer = await this.http.inject({ method, url: `/api/v1/${path}`, headers, payload });
    await this.database.quiet();
    if (allowed.includes(answer.statusCode)) return null;
    if (answer.statusCode >= 300) throw new Error(`${method} ${path}: ${answer.statusCode} ${answer.body}`);
    return answer.body ? answer.json() : {};
  }
}
