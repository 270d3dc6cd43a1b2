import { beforeAll } from 'vitest';
import { startTestCloud } from '../../support/cloud.ts';
import { ingestFaultsSuite } from '../../support/ingest-faults-suite.ts';
import { ingestSuite } from '../../support/ingest-suite.ts';
import { suiteScope } from '../../support/scope.ts';

const scope = suiteScope();
let cloud: unknown;
beforeAll(async () => {
  cloud = await startTestCloud(scope);
});

ingestSuite(() => cloud);
ingestFaultsSuite(() => cloud);
