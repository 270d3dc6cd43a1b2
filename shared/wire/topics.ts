export const UP_TOPICS = 'hf/+/up';

export function upTopic(gateway: string): string {
  return `hf/${gateway}/up`;
}

export function downTopic(gateway: string): string {
  return `hf/${gateway}/down`;
}

export function gatewayOfUpTopic(topic: string): string | null {
  return /^hf\/([\w-]{1,64})\/up$/.exec(topic)?.[1] ?? null;
}

/** Includes the epoch, so that two gateways with one identity can both deliver instead of evicting each other. */
export function clientId(gateway: string, epoch: string): string {
  return `${gateway}.${epoch}`;
}

export function isClientOf(gateway: string, id: string): boolean {
  return id === gateway || id.startsWith(`${gateway}.`);
}
