// Errors of the database that the operator can fix, with what to do about them.
import { codeOf, messageOf, UsageError } from '../../../shared/errors.ts';
import type { Sql } from './database.ts';

export const ENCODING_REMEDY =
  'Move it to a UTF8 database with pg_dump, `createdb --template=template0 --encoding=UTF8 --locale=C.UTF-8` and pg_restore. ' +
  'Then run `holdfast-cloud parked replay`.';

/** The database's encoding lacks a character that it was given. */
export class UnencodableText extends UsageError {
  readonly code = '22P05';
}

/** Null for a database that holds any text. SQL_ASCII does, since it keeps the bytes that it is given. */
export async function encodingWarning(sql: Sql): Promise<string | null> {
  const [row] = await sql.query<{ name: string }>(`select current_setting('server_encoding') as name`);
  if (row?.name === 'UTF8' || row?.name === 'SQL_ASCII') return null;
  return `The database's encoding is ${row?.name}, so records with a character that it lacks will be parked. ${ENCODING_REMEDY}`;
}

const UNTRUSTED = /^(SELF_SIGNED_CERT_IN_CHAIN|DEPTH_ZERO_SELF_SIGNED_CERT|UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)\w*)$/;

function remedyFor(error: unknown): string | null {
  if (UNTRUSTED.test(codeOf(error)))
    return "The database's certificate is from a CA that is not trusted. Add sslrootcert=FILE to the URL, with its provider's CA";
  if (codeOf(error) === 'ERR_TLS_CERT_ALTNAME_INVALID')
    return 'Use a host name that the certificate has, or sslmode=verify-ca with sslrootcert=FILE';
  if (messageOf(error).startsWith('unsupported startup parameter'))
    return 'The pooler takes no settings from PGOPTIONS or the URL, and Holdfast needs none. Remove them';
  return null;
}

export function withRemedy(error: unknown): unknown {
  // A NUL in JSON has the same code, and no encoding would fix that.
  if ((error as { routine?: string } | null)?.routine === 'report_untranslatable_char')
    return new UnencodableText(`The database's encoding cannot hold this text (${messageOf(error)}). ${ENCODING_REMEDY}`);
  const remedy = remedyFor(error);
  return remedy ? new UsageError(`Cannot use the database: ${messageOf(error)}. ${remedy}.`) : error;
}
