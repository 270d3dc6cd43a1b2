import { render, type VNode } from 'preact';
import { useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { type Address, linkTo, useAddress } from './address.ts';
import { formatCount, formatZone } from './format.ts';
import { OFTEN_MS, useAnswer, useCaller } from './live.ts';
import { AdminPage } from './pages/admin.tsx';
import { AlarmsPage } from './pages/alarms.tsx';
import { ConfigPage } from './pages/config.tsx';
import { DevicePage } from './pages/device.tsx';
import { DiagnosisPage } from './pages/diagnosis.tsx';
import { FleetPage } from './pages/fleet.tsx';
import { GatewayPage } from './pages/gateway.tsx';
import { ReleasesPage } from './pages/releases.tsx';
import { RolloutsPage } from './pages/rollouts.tsx';
import { RulesPage } from './pages/rules.tsx';
import { SignInPage } from './pages/sign-in.tsx';
import { SiteTemplatePage } from './pages/site-templates.tsx';
import { Empty, Failure, Heading } from './parts/basics.tsx';
import { CallerContext } from './parts/caller.ts';
import { ClockNotice } from './parts/clock-notice.tsx';
import { manageScrolling } from './scroll.ts';
import { SESSION_EVENT, savedToken, signInFromLink, signOut } from './session.ts';

interface PageEntry {
  /** The first part of the address. */
  page: string;
  /** Its place in the navigation, which lists the tabs in the order of their first pages. */
  tab: string;
  View(address: Address): VNode;
  needsId?: boolean;
  TabBadge?(): VNode | null;
}

function AlarmCount(): VNode | null {
  const counts = useAnswer<{ active: number; unacknowledged: number }>('inbox/totals', 2 * OFTEN_MS).data;
  if (counts?.active) return <span class="badge bad">{formatCount(counts.active)} active</span>;
  return counts?.unacknowledged ? <span class="badge plain">{formatCount(counts.unacknowledged)} new</span> : null;
}

const PAGES: PageEntry[] = [
  { page: '', tab: 'Fleet', View: FleetPage },
  { page: 'gateways', tab: 'Fleet', View: GatewayPage, needsId: true },
  { page: 'config', tab: 'Fleet', View: ConfigPage, needsId: true },
  { page: 'diagnosis', tab: 'Fleet', View: DiagnosisPage, needsId: true },
  { page: 'devices', tab: 'Fleet', View: DevicePage, needsId: true },
  { page: 'alarms', tab: 'Alarms', View: AlarmsPage, TabBadge: AlarmCount },
  { page: 'rules', tab: 'Rules', View: RulesPage },
  { page: 'rollouts', tab: 'Rollouts', View: RolloutsPage },
  { page: 'site-templates', tab: 'Rollouts', View: SiteTemplatePage },
  { page: 'releases', tab: 'Rollouts', View: ReleasesPage },
  { page: 'admin', tab: 'Admin', View: AdminPage },
];
const TABS = PAGES.filter((entry) => entry === PAGES.find(({ tab }) => tab === entry.tab));

function entryOf({ page, id }: Address): PageEntry | undefined {
  return PAGES.find((entry) => entry.page === page && (id || !entry.needsId));
}

function Page(address: Address): VNode {
  const [error] = useErrorBoundary(reportError);
  const View = entryOf(address)?.View;
  if (View && !error) return <View {...address} />;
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
  const probe = useCaller();
  const caller = probe.data;
  const main = useRef<HTMLElement>(null);
  const route = `${address.page}/${address.id}`;
  useEffect(() => main.current?.focus({ preventScroll: true }), [route]);
  return (
    <CallerContext.Provider value={caller}>
      <header class="top">
        <a class="brand" aria-label="Holdfast" href={linkTo('')}>
          <img src="console/icon.svg" alt="" width="26" height="26" />
          <span>Holdfast</span>
        </a>
        <nav aria-label="Pages" class={probe.error && 'stale'}>
          {TABS.map(({ page, tab, TabBadge }) => (
            <a key={tab} href={linkTo(page)} aria-current={tab === entryOf(address)?.tab}>
              {tab}
              {TabBadge && <TabBadge />}
            </a>
          ))}
        </nav>
        <span class="zone">Times in {formatZone()}</span>
        <span class="who">{caller && `${caller.name} · ${caller.role}`}</span>
        <button type="button" onClick={() => signOut()}>
          Sign out
        </button>
      </header>
      <main ref={main} tabIndex={-1}>
        <Failure live={probe} />
        <div class={probe.error ? 'loaded stale' : 'loaded'}>
          <ClockNotice />
          <Page key={route} {...address} />
        </div>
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
manageScrolling();
render(<Console />, document.getElementById('console') as HTMLElement);
