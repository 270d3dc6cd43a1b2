// What our SQL takes for granted. It is set once a connection is open: that wins over the server, the database, the role,
// PGOPTIONS and the URL, and PgBouncer refuses settings that come with the connection request.

const PINNED: Record<string, string> = {
  // How values are written and read.
  client_encoding: 'UTF8',
  DateStyle: 'ISO, MDY',
  IntervalStyle: 'postgres',
  TimeZone: 'UTC',
  timezone_abbreviations: 'Default',
  bytea_output: 'hex',
  extra_float_digits: '1',
  lc_numeric: 'C',
  lc_time: 'C',
  // What a statement means.
  standard_conforming_strings: 'on',
  backslash_quote: 'safe_encoding',
  array_nulls: 'on',
  transform_null_equals: 'off',
  quote_all_identifiers: 'off',
  gin_fuzzy_search_limit: '0',
  // Savepoints need a session that outlives an error, and a statement must see what was committed while it waited for a lock.
  exit_on_error: 'off',
  default_transaction_isolation: 'read committed',
  default_transaction_deferrable: 'off',
  // Optional filters need a plan made for their values, and compiling takes longer than our statements run.
  plan_cache_mode: 'auto',
  jit: 'off',
};

/** An ack promises that the commit is on disk, whatever the server's default. Stronger settings are left alone. */
export function durableCommits(isLocal: boolean): string {
  return `select set_config('synchronous_commit', 'on', ${isLocal}) where current_setting('synchronous_commit') = 'off'`;
}

/**
 * On a server, a database or a role, `default_transaction_read_only` is obeyed: that is how a managed service protects a
 * disk that is nearly full. Not every version has the two timeouts.
 */
const PINNED_WHERE_SET = `select set_config(name, wanted, false)
  from (values ('default_transaction_read_only', 'off'), ('session_replication_role', 'origin'),
    ('idle_session_timeout', '0'), ('transaction_timeout', '0')) as pins (name, wanted)
  join pg_settings using (name)
  where setting <> wanted and (name <> 'default_transaction_read_only' or source = 'client')`;

/**
 * The schema that has our views, or else the one that is to get them. For a user named holdfast, "$user" would put them
 * among the tables, where no other role looks for them.
 */
const SEARCH_PATH = `select set_config('search_path', coalesce(
  (select v.relnamespace::regnamespace::text from pg_class v
   join pg_rewrite r on r.ev_class = v.oid
   join pg_depend d on d.classid = 'pg_rewrite'::regclass and d.objid = r.oid and d.refclassid = 'pg_class'::regclass
   join pg_class t on t.oid = d.refobjid and t.relnamespace = to_regnamespace('holdfast')
   where v.relname = 'conflicts' order by v.oid limit 1),
  (select quote_ident(name) from unnest(current_schemas(false)) with ordinality as path (name, position)
   where name !~ '^(holdfast$|pg_)' order by has_schema_privilege(name, 'create') desc, position limit 1),
  'public'), false)`;

/** Several statements. A timeout of zero is no limit. */
export function sessionSetup(statementTimeoutMs: number): string {
  const timeouts = {
    statement_timeout: statementTimeoutMs,
    // A frozen replica must not hold a gateway's ledger locked.
    idle_in_transaction_session_timeout: statementTimeoutMs,
    // Shorter, so that the error tells a statement that waited from one that is slow.
    lock_timeout: Math.ceil(statementTimeoutMs * 0.8),
  };
  const settings = Object.entries({ ...timeouts, ...PINNED }).map(([name, value]) => `set ${name} = '${value}'`);
  return [...settings, durableCommits(false), PINNED_WHERE_SET, SEARCH_PATH].join(';\n');
}
