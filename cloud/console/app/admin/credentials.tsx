// Renewing the tokens of many gateways, and replacing the CA.
import type { ComponentChildren, VNode } from 'preact';
import { capitalised } from '../../../../shared/text/phrases.ts';
import type { caStatusSchema } from '../../../remote/credentials/ca-status.ts';
import type { tokenStatusSchema } from '../../../remote/credentials/token-status.ts';
import { describeCaStep, describeRenewal } from '../../../remote/credentials/words.ts';
import { type Address, linkTo } from '../address.ts';
import type { Answer } from '../answers.ts';
import { ask, withQuery } from '../api.ts';
import { formatCount, formatTime } from '../format.ts';
import { OFTEN_MS, useAnswer } from '../live.ts';
import { useTags } from '../pages/gateway-labels.tsx';
import { Card, Empty, Light, Loaded, Notice } from '../parts/basics.tsx';
import { DialogButton } from '../parts/dialog.tsx';
import { Check, Select, TextArea } from '../parts/fields.tsx';
import { CursorPager } from '../parts/pager.tsx';
import { Table } from '../parts/table.tsx';
import { LINKS } from '../words.ts';

type CaStatus = Answer<typeof caStatusSchema>;
type Tokens = { tokens: Answer<typeof tokenStatusSchema>[] };

const PAGE_SIZE = 50;

const takeStep = (step: string, body?: object): Promise<unknown> => ask(`ca/${step}`, { method: 'POST', body });

function Prepare({ is_own }: Pick<CaStatus, 'is_own'>): VNode {
  return (
    <DialogButton
      needs="admin"
      label="Replace…"
      title="Prepare a new CA?"
      verb="Prepare"
      onConfirm={({ ca }) => takeStep('prepare', { ca: ca?.trim() || undefined })}
    >
      <p>Gateways are asked to trust it beside the present one, which stays in use until you switch.</p>
      <TextArea
        label="Its certificate, in PEM"
        name="ca"
        spellcheck={false}
        required={!is_own}
        hint={is_own && 'Leave it empty to have the cloud make one.'}
      />
    </DialogButton>
  );
}

function Advance({ status, verb, children }: { status: CaStatus; verb: string; children: ComponentChildren }): VNode {
  return (
    <DialogButton
      needs="admin"
      label={`${verb}…`}
      title={verb === 'Switch' ? 'Switch to the new CA?' : 'Drop the old CA?'}
      verb={verb}
      isRisky
      onConfirm={({ force }) => takeStep(verb.toLowerCase(), { force: force === 'on' })}
    >
      <p>{children}</p>
      {status.not_ready > 0 && (
        <Check name="force" required label={`Lock out ${formatCount(status.not_ready, 'gateway')} if need be`} />
      )}
    </DialogButton>
  );
}

function Steps({ status }: { status: CaStatus }): VNode | null {
  const { step, is_own, in_use } = status;
  if (step !== 'prepared' && step !== 'switched') return in_use.length > 0 ? <Prepare is_own={is_own} /> : null;
  return (
    <div class="buttons">
      <DialogButton needs="admin" label="Undo…" title="Go one step back?" verb="Undo" onConfirm={() => takeStep('undo')}>
        <p>
          {step === 'prepared'
            ? 'Gateways are asked to drop the new CA.'
            : `Gateways go on trusting both. ${is_own ? 'The cloud returns' : 'It is for you to return'} to the old one.`}
        </p>
      </DialogButton>
      {step === 'prepared' ? (
        <Advance key={step} status={status} verb="Switch">
          {is_own
            ? 'Every replica changes its certificate at once. If this page uses it, first give your browser the CAs to trust.'
            : 'After this, give every replica, or your broker, a certificate from the new CA.'}
        </Advance>
      ) : (
        <Advance key={step} status={status} verb="Finish">
          This cannot be undone. Back up the database first: restoring one from before the switch could lock every gateway out.
        </Advance>
      )}
    </div>
  );
}

function Authority(status: CaStatus): VNode {
  const { step, in_use, trust, gateways, not_ready } = status;
  if (step === null && in_use.length === 0)
    return <Empty title="Gateways are given no CA">The cloud runs without TLS, or with a public certificate.</Empty>;
  const roles = { 'In use': in_use, Old: status.old, New: status.new };
  return (
    <>
      <div class="padded">
        <Notice tone={not_ready > 0 ? 'warn' : 'plain'}>{describeCaStep(status)}</Notice>
        {trust && (
          <a href={`data:application/x-pem-file,${encodeURIComponent(trust)}`} download="ca.pem">
            Download the certificates to trust
          </a>
        )}
      </div>
      <Table
        rows={Object.entries(roles).flatMap(([role, certificates]) => certificates.map((one) => ({ role, ...one })))}
        keyOf={({ role, sha256 }) => role + sha256}
        columns={[
          ['CA', ({ role }) => role],
          ['Subject', ({ subject }) => subject, 'wide'],
          ['Valid to', ({ valid_to }) => valid_to.slice(0, 10)],
          ['SHA-256', ({ sha256 }) => <code title={sha256}>{sha256.slice(0, 11)}…</code>],
        ]}
      />
      {gateways.length > 0 && (
        <Table
          rows={gateways}
          keyOf={({ id }) => id}
          columns={[
            ['Not ready', ({ id }) => <a href={linkTo('gateways', id)}>{id}</a>],
            ['Link', ({ link }) => <Light of={LINKS[link]} />],
            ['Reason', ({ reason }) => capitalised(reason), 'wide'],
          ]}
        />
      )}
    </>
  );
}

function showAsked({ tokens }: Tokens): VNode {
  const unable = tokens.filter(({ cannot_renew }) => cannot_renew).length;
  return (
    <p>
      Asked {formatCount(tokens.length - unable, 'gateway')}.{' '}
      {unable > 0 && `The list says why ${formatCount(unable)} cannot renew.`}
    </p>
  );
}

function RenewMany(): VNode {
  const tags = useTags().map(({ tag }) => [tag, `Tag ${tag}`] as const);
  return (
    <DialogButton
      needs="admin"
      label="Renew…"
      title="Renew the tokens of gateways?"
      verb="Renew"
      onConfirm={({ tag }) =>
        ask<Tokens>('gateway-tokens/renew', { method: 'POST', body: tag ? { tags: [tag] } : { all: true } })
      }
      showResult={showAsked}
    >
      <p>Each makes a new token and reconnects with it. Those that are offline do so when they are back.</p>
      <Select label="Gateways" name="tag" defaultValue="" options={[['', 'All'], ...tags]} />
    </DialogButton>
  );
}

export function Credentials({ query }: Pick<Address, 'query'>): VNode {
  const ca = useAnswer<CaStatus>('ca', OFTEN_MS);
  const path = withQuery('gateway-tokens', { limit: PAGE_SIZE, cursor: query.cursor });
  const page = useAnswer<Tokens & { next: string | null }>(path, OFTEN_MS);
  return (
    <>
      <Card title="The CA that gateways trust" aside={ca.data && <Steps status={ca.data} />}>
        <Loaded live={ca}>{(status) => <Authority {...status} />}</Loaded>
      </Card>
      <Card title="Gateways' tokens" aside={<RenewMany />}>
        <Loaded live={page}>
          {({ tokens, next }) => (
            <>
              {tokens.length === 0 ? (
                <Empty title="No gateways here" />
              ) : (
                <Table
                  rows={tokens}
                  keyOf={({ gateway }) => gateway}
                  columns={[
                    ['Gateway', ({ gateway }) => <a href={linkTo('gateways', gateway)}>{gateway}</a>],
                    ['Link', ({ link }) => <Light of={LINKS[link]} />],
                    ['Issued', ({ issued_at }) => (issued_at ? formatTime(issued_at) : 'By 0.1.0')],
                    ['Renewal', (token) => capitalised(token.cannot_renew ?? describeRenewal(token) ?? '') || null, 'wide'],
                  ]}
                />
              )}
              <CursorPager name="cursor" cursor={query.cursor} next={next} labels={['First', 'Next']} />
            </>
          )}
        </Loaded>
      </Card>
    </>
  );
}
