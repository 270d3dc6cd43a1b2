import { render, type VNode } from 'preact';
import { useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { type Address, linkTo, useAddress } from './address.ts';
import type { Caller } from './answers.ts';
import { formatCount, formatZone } from './format.ts';
import { OFTEN_MS, SELDOM_MS, useAnswer } from './live.ts';
import { AlarmsPage } from './pages/alarms.tsx';
import { DevicePage } from './pages/device.tsx';
import { FleetPage } from './pages/fleet.tsx';
import { GatewayPage } from './pages/gateway.tsx';
import { SignInPage } from './pages/sign-in.tsx';
import { Empty, Heading } from './parts/basics.tsx';
import { CallerContext } from './parts/caller.ts';
import { ClockNotice } from './parts/clock-notice.tsx';
import { SESSION_EVENT, savedToken, signInFromLink, signOut } from './session.ts';

function Page({ page, id, query }: Address): VNode {
  const [error] = useErrorBoundary(reportError);
  if (!error) {
    if (page === '') return <FleetPage query={query} />;
    if (page === 'alarms') return <AlarmsPage query={query} />;
    if (page === 'gateways' && id) return <GatewayPage id={id} query={query} />;
    if (page === 'devices' && id) return <DevicePage id={id} query={query} />;
  }
  return (
    <>
      <Heading title={error ? 'This page failed' : 'No such page'} />
      <Empty title={error ? 'Reload to try again' : 'The address may have been cut short'}>
        <a href={linkTo('')}>Go to the fleet</a>
      </Empty>
    </>
  );
}

function Shell(): VNode {
  const address = useAddress();
  const caller = useAnswer<Caller>('me', SELDOM_MS).data;
  const counts = useAnswer<{ active: number; unacknowledged: number }>('alarms/counts', 2 * OFTEN_MS).data;
  const main = useRef<HTMLElement>(null);
  const route = `${address.page}/${address.id}`;
  useEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [route]);
  return (
    <CallerContext.Provider value={caller}>
      <header class="top">
        <a class="brand" aria-label="Holdfast" href={linkTo('')}>
          <img src="console/icon.svg" alt="" width="26" height="26" />
          <span>Holdfast</span>
        </a>
        <nav aria-label="Pages">
          <a href={linkTo('')} aria-current={address.page !== 'alarms'}>
            Fleet
          </a>
          <a href={linkTo('alarms')} aria-current={address.page === 'alarms'}>
            Alarms
            {counts && counts.active > 0 && <span class="badge bad">{formatCount(counts.active)} active</span>}
            {counts?.active === 0 && counts.unacknowledged > 0 && (
              <span class="badge plain">{formatCount(counts.unacknowledged)} new</span>
            )}
          </a>
        </nav>
        <span class="zone">Times in {formatZone()}</span>
        <span class="who">{caller && `${caller.name} · ${caller.role}`}</span>
        <button type="button" onClick={() => signOut()}>
          Sign out
        </button>
      </header>
      <main ref={main} tabIndex={-1}>
        <ClockNotice />
        <Page key={route} {...address} />
      </main>
    </CallerContext.Provider>
  );
}

function Console(): VNode {
  const [{ why }, setSession] = useState<{ why?: string }>({});
  useLayoutEffect(() => {
    addEventListener(SESSION_EVENT, (event) => setSession({ why: (event as CustomEvent).detail }));
    // Another tab has signed in or out.
    addEventListener('storage', () => setSession({}));
  }, []);
  const token = savedToken();
  return token ? <Shell key={token} /> : <SignInPage why={why} />;
}

signInFromLink();
addEventListener('hashchange', signInFromLink);
render(<Console />, document.getElementById('console') as HTMLElement);
