import { writeFileSync } from 'node:fs';
import { packagePath } from '../../shared/package.ts';
import { GATEWAY_ENTRY, licencesOf } from './licences.ts';

writeFileSync(packagePath('dist/THIRD-PARTY-LICENSES.txt'), await licencesOf([GATEWAY_ENTRY]));
