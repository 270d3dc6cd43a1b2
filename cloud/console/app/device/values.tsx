import type { VNode } from 'preact';
import { change } from '../address.ts';
import type { Latest } from '../answers.ts';
import { DELIVERY_MS, formatCount, formatExact, formatLength, formatUnit, formatValue } from '../format.ts';
import { OFTEN_MS, useNowMs } from '../live.ts';
import { Age, Badge } from '../parts/basics.tsx';
import { inWords } from '../words.ts';

/** As many as there are line colours. */
const MAX_CHARTED = 6;
const USUALLY_CHARTED = ['P_TOTAL', 'VRMS_R'];
const MANY_VALUES = 60;
const OLD_AFTER_POLLS = 3;

/** The variables that the address names, or else the usual ones, or else the first. */
export function chartedOf(named: string | undefined, latest: Latest): string[] {
  if (named) return [...new Set(named.split(','))].slice(0, MAX_CHARTED);
  const usual = USUALLY_CHARTED.filter((name) => name in latest.values);
  return usual.length > 0 ? usual : Object.keys(latest.values).slice(0, 1);
}

type Value = Latest['values'][string];

/** A whole number with no unit may be a code, which must not be rounded or grouped. */
function shownText({ value, unit, state }: Value & { value: number }): string {
  return state ?? (unit === '' && Number.isInteger(value) ? String(value) : formatValue(value));
}

function Reading({ of }: { of: Value }): VNode {
  const { value, unit, quality, resolution, event_time, clock } = of;
  return (
    <>
      {value !== null && (
        <span>
          <strong class={of.state && 'named'}>{shownText({ ...of, value })}</strong> {formatUnit(unit)}
        </span>
      )}
      {quality !== 'good' && <Badge of={[inWords(quality), 'warn']} />}
      {value !== null && resolution && <small class="faint">rounded to {formatExact(resolution)}</small>}
      {event_time && (
        <small class="faint">
          {clock === 'unsynced' ? (
            'time uncertain'
          ) : (
            <>
              read <Age of={event_time} />
            </>
          )}
        </small>
      )}
    </>
  );
}

function Texts({ texts }: { texts: NonNullable<Latest['texts']> }): VNode {
  return (
    <ul class="texts" aria-label="Texts">
      {Object.entries(texts).map(([name, { text, previous, since }]) => (
        <li key={name}>
          <small>{name}</small> <b>{text}</b>{' '}
          {previous !== null && (
            <span class="faint">
              changed {since && <Age of={since} />} from {previous}
            </span>
          )}
        </li>
      ))}
    </ul>
  );
}

/** Each value is also the switch that charts it. `heldMs` is how long the gateway holds readings just now. */
export function Values({ latest, charted, heldMs = 0 }: { latest: Latest; charted: string[]; heldMs?: number }): VNode {
  const isOld = useNowMs() - Date.parse(latest.event_time) > OLD_AFTER_POLLS * latest.every_ms + heldMs + DELIVERY_MS + OFTEN_MS;
  const count = Object.keys(latest.values).length;

  function toggle(name: string): void {
    // A variable that an old address names has no switch, so it goes at the first change.
    const others = charted.filter((other) => other !== name && other in latest.values);
    const next = charted.includes(name) ? others : [...others, name].slice(-MAX_CHARTED);
    if (next.length > 0) change({ variable: next.join() }, { replace: true });
  }

  return (
    <section aria-label="Latest values" class={isOld ? 'values old' : 'values'}>
      <header class="badges">
        <h2>Latest values</h2>
        {count > MANY_VALUES && <span class="badge plain">{formatCount(count, 'value')}</span>}
        <span class={isOld ? 'badge warn' : 'faint'}>
          {isOld && 'Not current: '}
          {latest.poll_every_ms ? 'recorded' : 'polled'} <Age of={latest.event_time} />
        </span>
        {latest.poll_every_ms && (
          <span class="badge plain">
            Polled every {formatLength(latest.poll_every_ms)}, recorded every {formatLength(latest.every_ms)}
          </span>
        )}
        {latest.clock === 'unsynced' && <Badge of={['Time uncertain', 'warn']} />}
        <span class="faint hint">Pick values to chart them</span>
      </header>
      <div class="tiles">
        {Object.entries(latest.values).map(([name, shown]) => (
          <button
            key={name}
            type="button"
            class={`line-${charted.indexOf(name)}`}
            aria-pressed={charted.includes(name)}
            title={`${name}: ${shown.value === null ? 'no value' : `${formatExact(shown.value)} ${formatUnit(shown.unit)}`} (${inWords(shown.quality)})`}
            onClick={() => toggle(name)}
          >
            <small>{name}</small>
            <Reading of={shown} />
          </button>
        ))}
      </div>
      {latest.texts && <Texts texts={latest.texts} />}
    </section>
  );
}
