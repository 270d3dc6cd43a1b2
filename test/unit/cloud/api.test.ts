import { beforeAll } from 'vitest';
import { apiSuite } from '../../support/api-suite.ts';
import { startTestCloud } from '../../support/cloud.ts';
import { historySuite } from '../../support/history-suite.ts';
import { suiteScope } from '../../support/scope.ts';

const scope = suiteScope();
let cloud: unknown;
beforeAll(async () => {
  cloud = await startTestCloud(scope);
});

historySuite(() => cloud);
apiSuite(() => cloud);
