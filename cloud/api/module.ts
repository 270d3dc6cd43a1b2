import type { CloudContext, CloudModule } from '../module.ts';

export function startApi(_context: CloudContext): CloudModule {
  return {};
}
