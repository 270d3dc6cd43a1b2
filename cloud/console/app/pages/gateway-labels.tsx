// A gateway's name, tags and time zone, and what can be done there from afar.
import type { VNode } from 'preact';
import { useId } from 'preact/hooks';
import { capitalised } from '../../../../shared/text/phrases.ts';
import type { LabelChange, Labels } from '../../../registry/gateway-labels.ts';
import { describeAllowed, localTimeIn, UPGRADE_BY_HAND } from '../../../registry/gateway-words.ts';
import { linkTo } from '../address.ts';
import type { Gateway, GatewayDetail } from '../answers.ts';
import { ask, ofGateway } from '../api.ts';
import { SELDOM_MS, useAnswer, useNowMs } from '../live.ts';
import { Badge, Card } from '../parts/basics.tsx';
import { DialogButton, type Fields } from '../parts/dialog.tsx';
import { Field } from '../parts/fields.tsx';
import { listIn } from '../parts/lists.ts';

export function useTags(): { tag: string; gateways: number }[] {
  return useAnswer<{ tags: { tag: string; gateways: number }[] }>('tags', SELDOM_MS).data?.tags ?? [];
}

function TagLinks({ tags }: Pick<Labels, 'tags'>): VNode {
  return (
    <span class="fleet-tags">
      {tags.map((tag) => [
        <a key={tag} href={linkTo('', '', { tag })}>
          {tag}
        </a>,
        ' ',
      ])}
    </span>
  );
}

export function FleetLabels({ name, tags }: Pick<Labels, 'name' | 'tags'>): VNode {
  return (
    <>
      {name && <small>{name}</small>}
      {tags.length > 0 && (
        <small>
          <TagLinks tags={tags} />
        </small>
      )}
    </>
  );
}

export function RemoteFacts(gateway: Pick<Gateway, 'version' | 'needs_upgrade_by_hand' | 'allows'>): VNode {
  const { version, needs_upgrade_by_hand, allows } = gateway;
  return (
    <>
      {version}
      <small>{needs_upgrade_by_hand ? <Badge of={[capitalised(UPGRADE_BY_HAND), 'warn']} /> : describeAllowed(allows)}</small>
    </>
  );
}

export function LabelFields({ name, tags, timezone }: Partial<Labels>): VNode {
  const zones = useId();
  return (
    <>
      <Field label="Name" name="name" maxLength={128} placeholder="Mill Lane pump station" defaultValue={name ?? ''} />
      <Field
        label="Tags"
        name="tags"
        placeholder="pumps, north"
        hint="Fleet rules follow tags by themselves. A template or a release reaches it when it is next rolled out."
        defaultValue={tags?.join(', ')}
      />
      <Field label="Time zone" name="timezone" list={zones} placeholder="Europe/Istanbul" defaultValue={timezone ?? ''} />
      <datalist id={zones}>
        {Intl.supportedValuesOf('timeZone').map((zone) => (
          <option key={zone} value={zone} />
        ))}
      </datalist>
    </>
  );
}

export function labelsIn({ name, tags, timezone }: Fields): LabelChange & Pick<Labels, 'tags'> {
  return { name, timezone, tags: listIn(tags?.normalize().toLowerCase()) };
}

function LocalTime({ zone }: { zone: string }): VNode {
  return (
    <>
      {localTimeIn(zone, useNowMs())}
      <small>{zone}</small>
    </>
  );
}

export function Site({ gateway }: { gateway: GatewayDetail }): VNode {
  const { id, name, tags, timezone } = gateway;
  const save = (fields: Fields): Promise<unknown> => {
    const labels = labelsIn(fields);
    const remove_tags = tags.filter((tag) => !labels.tags.includes(tag));
    return ask(ofGateway(id), { method: 'PATCH', body: { ...labels, remove_tags } });
  };
  const facts = {
    Name: name,
    Tags: tags.length > 0 && <TagLinks tags={tags} />,
    'Local time': timezone && <LocalTime zone={timezone} />,
    'Holdfast, and what its file allows': gateway.version && <RemoteFacts {...gateway} />,
  };
  const buttons = (
    <div class="buttons">
      <a href={linkTo('rollouts', '', { gateway: id })}>Rollouts</a>
      <DialogButton needs="admin" label="Name and tags…" title={`Name and tags of ${id}`} verb="Save" onConfirm={save}>
        <LabelFields {...gateway} />
      </DialogButton>
    </div>
  );
  return (
    <Card title="Site" aside={buttons}>
      <dl class="facts padded">
        {Object.entries(facts).map(([label, fact]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{fact || <span class="faint">–</span>}</dd>
          </div>
        ))}
      </dl>
    </Card>
  );
}
