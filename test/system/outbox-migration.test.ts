import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { MIGRATIONS } from '../../gateway/outbox/schema.ts';
import { CARD_TOOLS, insertCard } from '../../scripts/rigs/card.ts';
import { hasTools, isRoot } from '../../scripts/rigs/processes.ts';
import { testScope } from '../support/scope.ts';
import { upTo, VirtualGateway } from '../support/virtual-gateway.ts';

test.skipIf(!hasTools(...CARD_TOOLS) || !isRoot())(
  'on a full card a step gets the ballast, and one too large waits for space',
  async () => {
    const card = await insertCard(testScope(), 32);
    const gateway = new VirtualGateway();
    gateway.run(20);
    gateway.recorder.close();
    cpSync(gateway.dataDir, join(card.path, 'data'), { recursive: true });
    gateway.dataDir = join(card.path, 'data');
    await card.fill();
    onTestFinished(() => void MIGRATIONS.splice(0));
    const adding = (table, bytes) => (db) => db.exec(`create table ${table} as select zeroblob(${bytes})`);
    MIGRATIONS.push(adding('second', 900_000), adding('third', 4_000_000));
    gateway.start();
    gateway.run(3);
    expect(gateway.recorder.failure).toMatch(/migrated from format 2.*full/);
    card.unfill();
    gateway.run(10);
    expect(gateway.recorder).toMatchObject({ failure: null, damage: null });
    expect(gateway.contents()).toMatchObject({ polls: upTo(33), losses: [] });
  },
);
