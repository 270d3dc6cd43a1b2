import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import * as z from 'zod';
import { YamlFile } from '../../shared/config/yaml-file.ts';
import { UsageError } from '../../shared/errors.ts';
import { readUserFile } from '../../shared/process/user-file.ts';

export function openConfig(path: string): YamlFile {
  if (!existsSync(path)) throw new UsageError(`There is no ${path}. Name the file with --config, or run \`holdfast init\`.`);
  return new YamlFile(path, readUserFile(path));
}

export function dataDirOf(file: YamlFile): string {
  return resolve(dirname(file.name), file.parse(['data_dir'], z.string().min(1).optional()) ?? '/var/lib/holdfast');
}

/** Ignores the rest of the file, so that a half-finished edit does not hide the running daemon or its data. */
export function findDataDir(path: string): string {
  const file = openConfig(path);
  const dataDir = dataDirOf(file);
  file.throwIfInvalid();
  return dataDir;
}
