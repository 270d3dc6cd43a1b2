import { hasTransactionIds, isAscii, type Transport } from '../../shared/modbus/transport.ts';
import { AsciiFraming } from './ascii.ts';
import type { CopyWatch } from './copy-watch.ts';
import type { Framing, Timing } from './framing.ts';
import { RtuFraming } from './rtu-framing.ts';
import { TcpFraming } from './tcp-framing.ts';
import type { Tolerated } from './tolerated.ts';
import { UnnumberedTcpFraming } from './unnumbered-tcp-framing.ts';

export function createFraming(transport: Transport, timing: Timing, tolerated: Tolerated, copies: () => CopyWatch): Framing {
  const padding = transport.quirks?.padding ?? 0;
  if (hasTransactionIds(transport)) return new TcpFraming(timing, tolerated, padding);
  if (transport.kind === 'tcp') return new UnnumberedTcpFraming(timing, copies(), tolerated, padding);
  return new (isAscii(transport.kind) ? AsciiFraming : RtuFraming)(timing, copies(), tolerated, padding);
}
