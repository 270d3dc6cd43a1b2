import { writeFileSync } from 'node:fs';
import { packagePath } from '../../shared/package.ts';
import { GATEWAY_ENTRY, licencesOf } from './licences.ts';

const CONSOLE_ENTRIES = 'cloud/console/app/*.tsx';

writeFileSync(packagePath('dist/THIRD-PARTY-LICENSES.txt'), await licencesOf([GATEWAY_ENTRY, CONSOLE_ENTRIES]));
