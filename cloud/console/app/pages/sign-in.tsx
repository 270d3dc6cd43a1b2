import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { type ApiError, ask } from '../api.ts';
import { signIn } from '../session.ts';

const NOT_VALID = 'That is not a valid API token. A gateway’s token does not work here.';

export function SignInPage({ why }: { why?: string }): VNode {
  const [problem, setProblem] = useState(why);
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => {
    document.title = 'Sign in · Holdfast';
    field.current?.focus();
  }, []);

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    const fields = new FormData(event.target as HTMLFormElement);
    const token = String(fields.get('token')).trim();
    if (!/^[\w-]+$/.test(token)) setProblem(NOT_VALID);
    else
      ask('me', { token }).then(
        () => signIn(token, fields.has('remember')),
        (error: ApiError) => setProblem(error.status === 401 ? NOT_VALID : error.message),
      );
  }

  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <img src="console/icon.svg" alt="" width="44" height="44" />
        <h1>Sign in to Holdfast</h1>
        <label>
          API token
          <input ref={field} name="token" type="password" autocomplete="current-password" placeholder="hfa_…" required />
        </label>
        <label class="check">
          <input name="remember" type="checkbox" /> Stay signed in on this device
        </label>
        {problem && (
          <p class="notice bad" role="alert">
            {problem}
          </p>
        )}
        <button type="submit" class="primary">
          Sign in
        </button>
        <p class="faint">
          No token yet? An administrator makes one with <code>holdfast-cloud token add NAME</code>
        </p>
      </form>
    </main>
  );
}
