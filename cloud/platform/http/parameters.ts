import * as z from 'zod';
import { deviceIdSchema, gatewayIdSchema } from '../../../shared/ids.ts';

export const VIEWER = { role: 'viewer' } as const;
export const ADMIN = { role: 'admin' } as const;

export const ofGateway = z.object({ id: gatewayIdSchema });
export const ofDevice = z.object({ id: deviceIdSchema });
