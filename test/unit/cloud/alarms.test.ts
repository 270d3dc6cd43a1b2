import { beforeAll } from 'vitest';
import { commandsSuite } from '../../support/alarms/commands-suite.ts';
import { inboxSuite } from '../../support/alarms/inbox-suite.ts';
import { notifySuite } from '../../support/alarms/notify-suite.ts';
import { silenceSuite } from '../../support/alarms/silence-suite.ts';
import { startTestCloud } from '../../support/cloud.ts';
import { suiteScope } from '../../support/scope.ts';

const scope = suiteScope();
let cloud: unknown;
beforeAll(async () => {
  cloud = await startTestCloud(scope);
});

for (const suite of [inboxSuite, notifySuite, commandsSuite, silenceSuite]) suite(() => cloud);
