import { savedToken, signOut } from './session.ts';

export type Query = Record<string, string | number | boolean | null | undefined>;

interface Sending {
  method?: 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** Sent as JSON, unless it is a Blob. */
  body?: object;
  token?: string;
  signal?: AbortSignal;
}

export class ApiError extends Error {
  /** `status` is 0 when no answer came. */
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

const ANSWER_WITHIN_MS = 30_000;
/** The Date header counts whole seconds, so a smaller difference says nothing. */
const SKEW_NOTICED_MS = 3000;
let skewMs = 0;

/** The cloud's time, so that ages and ranges are right on a computer whose clock is not. */
export function nowMs(): number {
  return Date.now() + skewMs;
}

export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null && value !== '');
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text ? `${path}?${text.replaceAll('%2C', ',').replaceAll('%3A', ':')}` : path;
}

export async function request(path: string, { method, body, token, signal }: Sending = {}): Promise<Response> {
  const bearer = token ?? savedToken();
  const [type, content] = body instanceof Blob ? [body.type, body] : ['application/json', JSON.stringify(body)];
  const headers = { authorization: `Bearer ${bearer}`, ...(body && { 'content-type': type }) };
  const askedMs = Date.now();
  const response = await fetch(`api/v1/${path}`, { method, headers, body: content, signal }).catch(() => {
    throw new ApiError('The cloud is not answering.', 0);
  });
  const cloudMs = Date.parse(response.headers.get('date') ?? '');
  if (cloudMs && Date.now() - askedMs < SKEW_NOTICED_MS && Math.abs(cloudMs - nowMs()) > SKEW_NOTICED_MS)
    skewMs = cloudMs + 500 - Date.now();
  if (response.ok) return response;
  if (response.status === 401 && bearer === savedToken()) signOut('That token is no longer valid. Sign in with another.');
  const answer = await response.json().catch(() => null);
  throw new ApiError(answer?.error ?? `The cloud answered with status ${response.status}.`, response.status);
}

export async function ask<Answer>(path: string, sending: Sending = {}): Promise<Answer> {
  const response = await request(path, { ...sending, signal: AbortSignal.timeout(ANSWER_WITHIN_MS) });
  return response.status === 204 ? (undefined as Answer) : response.json();
}

export function ofDevice(id: string, part = ''): string {
  return `devices/${encodeURIComponent(id)}${part && `/${part}`}`;
}

export function ofGateway(id: string, part = ''): string {
  return `gateways/${encodeURIComponent(id)}${part && `/${part}`}`;
}
