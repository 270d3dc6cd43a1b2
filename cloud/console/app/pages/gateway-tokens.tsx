// Adding a gateway, giving it a new token, and shutting it out.
import type { VNode } from 'preact';
import { UNTIL_ENROLLED } from '../../../../shared/text/gateways.ts';
import type { GatewayDetail } from '../answers.ts';
import { ask, ofGateway } from '../api.ts';
import { DialogButton } from '../parts/dialog.tsx';
import { Field, Secret } from '../parts/fields.tsx';
import { LabelFields, labelsIn } from './gateway-labels.tsx';

type Credentials = Record<'id' | 'url' | 'enroll', string>;

function showEnrolment({ id, url, enroll }: Credentials): VNode {
  return (
    <>
      <Secret label="Enrolment string" value={enroll} />
      <p>
        It joins <strong>{id}</strong> to <code>{url}</code>, so treat it as a password. On the gateway, run{' '}
        <code>sudo holdfast enroll STRING</code>.
      </p>
    </>
  );
}

export function AddGateway(): VNode {
  return (
    <DialogButton
      needs="admin"
      label="Add a gateway…"
      title="Add a gateway"
      verb="Add"
      onConfirm={(fields) =>
        ask<Credentials>('gateways', { method: 'POST', body: { id: fields.id?.trim(), ...labelsIn(fields) } })
      }
      showResult={showEnrolment}
    >
      <Field
        label="Id"
        name="id"
        required
        maxLength={64}
        placeholder="pump-07"
        hint="Letters, digits, _ or -. The ids of its devices start with it."
      />
      <LabelFields />
    </DialogButton>
  );
}

export function TokenButtons({ gateway: { id, link } }: { gateway: GatewayDetail }): VNode {
  const isRevoked = link === 'revoked';
  const isInUse = !isRevoked && link !== 'never_connected';
  return (
    <>
      <DialogButton
        needs="admin"
        label={isRevoked ? 'Admit again…' : 'Rotate token…'}
        title={`A new token for ${id}`}
        verb={isRevoked ? 'Admit it' : 'Rotate'}
        isRisky={isInUse}
        onConfirm={() => ask<Credentials>(ofGateway(id, 'rotate'), { method: 'POST' })}
        showResult={(credentials) => (
          <>
            {showEnrolment(credentials)}
            {link !== 'never_connected' && <p>{UNTIL_ENROLLED}</p>}
          </>
        )}
      >
        <p>
          {isInUse
            ? `Its present token stops working at once, and someone must enrol the gateway again at the site. ${UNTIL_ENROLLED}`
            : 'It can connect once someone enrols it with the new string. Earlier strings no longer work.'}
        </p>
      </DialogButton>
      {!isRevoked && (
        <DialogButton
          needs="admin"
          label="Revoke…"
          title={`Revoke ${id}?`}
          verb="Revoke"
          isRisky
          onConfirm={() => ask(ofGateway(id, 'revoke'), { method: 'POST' })}
        >
          <p>It is shut out at once, and its alarms no longer reach anyone. Its devices and their history stay.</p>
          <p>Rules at the site keep running. To admit it again, someone must enrol it with a new string.</p>
        </DialogButton>
      )}
    </>
  );
}
