// A gateway's token: its age, its renewal over the link, and why one is refused.
import type { VNode } from 'preact';
import { capitalised } from '../../../../shared/text/phrases.ts';
import type { tokenStatusSchema } from '../../../remote/credentials/token-status.ts';
import { describeRenewal, mayReadmit, REFUSALS } from '../../../remote/credentials/words.ts';
import type { Answer, GatewayDetail } from '../answers.ts';
import { ask, ofGateway } from '../api.ts';
import { formatTime } from '../format.ts';
import { OFTEN_MS, useAnswer } from '../live.ts';
import { Card, Loaded, Notice } from '../parts/basics.tsx';
import { DialogButton } from '../parts/dialog.tsx';

type TokenStatus = Answer<typeof tokenStatusSchema>;

function Buttons({ token }: { token: TokenStatus }): VNode {
  const { gateway: id, link, cannot_renew, renewal, refusal } = token;
  const post = (action: string) => (): Promise<unknown> => ask(ofGateway(id, action), { method: 'POST' });
  return (
    <div class="buttons">
      {mayReadmit(token) && (
        <DialogButton needs="admin" label="Readmit…" title={`Readmit ${id}?`} verb="Readmit" isRisky onConfirm={post('readmit')}>
          <p>
            {refusal?.reason === 'renewed'
              ? 'Its earlier token works again until the gateway has renewed it, and its present one stops working.'
              : "The cloud relies on the broker's password alone, until the gateway is upgraded."}
          </p>
          <p>Do this only if you know what happened at the site, since a thief would be let in too.</p>
        </DialogButton>
      )}
      {!cannot_renew && link !== 'token_refused' && (renewal === null || renewal === 'failed') && (
        <DialogButton needs="admin" label="Renew…" title={`Renew the token of ${id}?`} verb="Renew" onConfirm={post('renew')}>
          <p>
            The gateway makes a new token {link === 'online' ? 'now' : 'when it is back'}, and reconnects with it. Nobody has to
            go to the site, and nothing is lost.
          </p>
          <p>If the token was stolen, rotate it instead: the thief could take this renewal.</p>
        </DialogButton>
      )}
    </div>
  );
}

function Facts({ token }: { token: TokenStatus }): VNode {
  const { link, issued_at, signs_frames, refusal, renewal, cannot_renew } = token;
  const isRefused = link === 'token_refused';
  return (
    <div class="padded">
      {refusal && (
        <Notice tone={isRefused ? 'bad' : 'plain'}>
          {formatTime(refusal.at)}: {REFUSALS[refusal.reason].cause} {isRefused && REFUSALS[refusal.reason].remedy}
        </Notice>
      )}
      {renewal && <Notice tone={renewal === 'failed' ? 'warn' : 'info'}>Renewal: {describeRenewal(token)}.</Notice>}
      <p>
        {issued_at ? `Issued on ${formatTime(issued_at)}.` : 'Issued by Holdfast 0.1.0.'}{' '}
        {signs_frames && 'The gateway signs what it sends with it, so the cloud checks it behind the broker too. '}
        {cannot_renew && `It cannot be renewed from here. ${capitalised(cannot_renew)}.`}
      </p>
    </div>
  );
}

export function Token({ gateway: { id } }: { gateway: GatewayDetail }): VNode {
  const live = useAnswer<TokenStatus>(ofGateway(id, 'token'), OFTEN_MS);
  return (
    <Card title="Token" aside={live.data && <Buttons token={live.data} />}>
      <Loaded live={live}>{(token) => <Facts token={token} />}</Loaded>
    </Card>
  );
}
