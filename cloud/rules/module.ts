import type { CloudContext, CloudModule } from '../module.ts';

export function startRules(_context: CloudContext): CloudModule {
  return {};
}
