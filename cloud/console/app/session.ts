// The token lives in the browser's storage and travels only in a header, so no other site can make a request with it.
const KEY = 'holdfast-token';

export const SESSION_EVENT = 'holdfast-session';

export function savedToken(): string | null {
  return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
}

/** Without `remember`, it lasts as long as the tab. */
export function signIn(token: string, remember: boolean): void {
  (remember ? localStorage : sessionStorage).setItem(KEY, token);
  dispatchEvent(new CustomEvent(SESSION_EVENT));
}

/** `why` is shown on the sign-in page. */
export function signOut(why?: string): void {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
  dispatchEvent(new CustomEvent(SESSION_EVENT, { detail: why }));
}

/** Signs in from an address that ends in `#token=…`, and takes the token out of the address and the tab's history. */
export function signInFromLink(): void {
  const token = /^#token=([\w-]+)$/.exec(location.hash)?.[1];
  if (!token) return;
  history.replaceState(null, '', '#/');
  signIn(token, false);
}
