import { describe, expect, test } from 'vitest';
import { runCampaign } from '../../scripts/campaign/campaign.ts';
import { CARD_TOOLS } from '../../scripts/rigs/card.ts';
import { postgresTool } from '../../scripts/rigs/postgres.ts';
import { hasTools, isRoot } from '../../scripts/rigs/processes.ts';
import { testScope } from '../support/scope.ts';

describe.skipIf(!isRoot() || !hasTools(...CARD_TOOLS, 'eatmydata', postgresTool('postgres')))(
  'the fault campaign, in short',
  () => {
    test('loses and doubles nothing, where a gateway that does not sync loses records', { timeout: 300_000 }, async () => {
      const { result, control } = await runCampaign(testScope(), { powerCuts: 10, rounds: 1, controlCuts: 3 });
      expect(result).toMatchObject({ lost: 0, duplicated: 0, conflicting: 0, listed_losses: 0, audit_passed: true });
      expect(result.accepted).toBeGreaterThan(1000);
      expect(result.refused_polls).toBeGreaterThan(0);
      expect(control.lost).toBeGreaterThan(0);
    });
  },
);
