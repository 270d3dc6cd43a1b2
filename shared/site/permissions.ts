// What a site's own file lets the cloud do. The cloud can never change it.
import * as z from 'zod';

const isAllowed = z.boolean().default(false);

export const permissionsSchema = z.strictObject({
  diagnose: isAllowed,
  configure: isAllowed,
  commands: isAllowed,
  update: isAllowed,
});

export type Permissions = z.infer<typeof permissionsSchema>;
export type Permission = keyof Permissions;
