// The tags and profiles by which a rule follows devices.
import type { VNode } from 'preact';
import type { Selector } from '../../../rules/selector.ts';
import { describeSelector } from '../../../rules/selector-words.ts';
import { ask, withQuery } from '../api.ts';
import { formatCount } from '../format.ts';
import { type Live, SELDOM_MS, useLoaded } from '../live.ts';
import { Loaded, Notice } from '../parts/basics.tsx';
import { Field } from '../parts/fields.tsx';
import { listIn } from '../parts/lists.ts';

interface Selection {
  devices: string[];
  warnings: string[];
}

interface Props {
  selector: Selector;
  selection: Live<Selection>;
  onChange(part: Partial<Selector>): void;
}

export function useSelection(selector: Selector): Live<Selection> {
  const path = withQuery('rules/selection', { tags: selector.tags.join(), profiles: selector.profiles.join() });
  return useLoaded(describeSelector(selector) && path, () => ask<Selection>(path), SELDOM_MS);
}

export function SelectorFields({ selector, selection, onChange }: Props): VNode {
  const words = describeSelector(selector);
  const field = (key: keyof Selector, label: string, placeholder: string): VNode => (
    <Field
      label={label}
      placeholder={placeholder}
      defaultValue={selector[key].join(', ')}
      onInput={({ currentTarget }) => onChange({ [key]: listIn(currentTarget.value) })}
    />
  );
  return (
    <>
      <div class="fields">
        {field('tags', 'Also by tag', 'pumps, north')}
        {field('profiles', 'Also by profile', 'eastron-sdm630')}
      </div>
      {words && (
        <Loaded live={selection}>
          {({ devices, warnings }) => (
            <Notice tone={warnings.length > 0 ? 'warn' : 'plain'}>
              It follows {words}: {formatCount(devices.length, 'device')} now. {warnings.join(' ')}
            </Notice>
          )}
        </Loaded>
      )}
    </>
  );
}
