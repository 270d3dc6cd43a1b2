// Puts what a scan proposes into the site's file.
import { accessSync, constants, existsSync, realpathSync, statSync } from 'node:fs';
import { YamlFile } from '../../shared/config/yaml-file.ts';
import { type Additions, withProposal } from '../../shared/diagnosis/proposal.ts';
import { codeOf, messageOf } from '../../shared/errors.ts';
import { readUserFile } from '../../shared/process/user-file.ts';
import { bringFileUpToDate } from '../config/adopt.ts';
import { loadFile } from '../config/load.ts';
import { replaceFile } from '../config/replace-file.ts';

/** Returns why the file was left as it is, or null. It is written only if the result is valid. */
export function mergeIntoFile(path: string, proposal: Additions): string | null {
  if (!existsSync(path)) return 'it does not exist. `holdfast init` makes it';
  try {
    const target = realpathSync(path);
    accessSync(target, constants.W_OK);
    bringFileUpToDate(path);
    const merged = withProposal(readUserFile(path), proposal);
    loadFile(path, new YamlFile(path, merged));
    replaceFile(target, merged, statSync(target));
    return null;
  } catch (error) {
    return codeOf(error) === 'EACCES' ? 'there is no permission to write it. Use sudo' : messageOf(error);
  }
}
