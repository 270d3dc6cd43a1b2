import type { CloudContext } from '../../platform/feature.ts';
import type { Calls } from '../calls.ts';

export function startCredentials(_context: CloudContext, _calls: Calls): void {}
