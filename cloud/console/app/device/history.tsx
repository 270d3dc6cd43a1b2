import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { messageOf } from '../../../../shared/errors.ts';
import type { Coverage, Latest, Series } from '../answers.ts';
import { ApiError, ask, ofDevice, type Query, withQuery } from '../api.ts';
import { DELIVERY_MS, formatExact, formatSpan, formatUnit } from '../format.ts';
import { OFTEN_MS, SELDOM_MS, useLoaded } from '../live.ts';
import { Card, Loaded, Notice } from '../parts/basics.tsx';
import { Chart, type Plotted } from './chart.tsx';
import { downloadCsv } from './download.ts';
import type { Range, Span } from './range.ts';
import { RangeBar } from './range-bar.tsx';
import { Shading, Strip, withoutLiveEdge } from './strip.tsx';

interface Props {
  id: string;
  variables: string[];
  /** Those that the device has now. An address may name an earlier one, or one that never was. */
  current: Latest['values'];
  range: Range;
}

interface History {
  key: string;
  known: string[];
  span: Span;
  charts: Plotted[];
  endsLeftOut: boolean;
  coverage: Coverage;
}

const BUCKETS = 1000;

function keyOf({ range, variables }: Props): string {
  return `${range.key} ${variables}`;
}

async function knownVariables({ id, variables, current }: Props, times: Query): Promise<string[]> {
  const isKnown = (variable: string): Promise<boolean> =>
    ask(withQuery(ofDevice(id, 'readings'), { ...times, variable, limit: 1 })).then(
      () => true,
      (error) => (error instanceof ApiError && [400, 404].includes(error.status) ? false : Promise.reject(error)),
    );
  const known = await Promise.all(variables.map((name) => Object.hasOwn(current, name) || (name !== '' && isKnown(name))));
  return variables.filter((_, at) => known[at]);
}

function groupsOf<Item>(items: Item[], keyOf: (item: Item) => unknown): Item[][] {
  return [...new Set(items.map(keyOf))].map((key) => items.filter((item) => keyOf(item) === key));
}

/** Variables share a chart if they share a unit. Codes have no common scale. */
function chartsOf({ series, times_ms, step_ms }: Series, variables: string[], { fromMs, toMs }: Span): Plotted[] {
  const times = times_ms.map((ms) => Math.max(fromMs, Math.min(toMs, ms + step_ms / 2)));
  const lines = series.map((line) => ({ ...line, colour: variables.indexOf(line.variable) })).sort((a, b) => a.colour - b.colour);
  return groupsOf(lines, (line) => (line.states ? line : line.unit)).map((lines) => ({ times, lines }));
}

async function loadHistory(props: Props): Promise<History> {
  const { id, variables, current, range } = props;
  const span = range.span();
  const times = { from: new Date(span.fromMs).toISOString(), to: new Date(span.toMs).toISOString() };
  const known = await knownVariables(props, times);
  // Those that are read less often are asked for apart, or the others' polls would break their line into dots.
  const askSeries = (names: string[]): Promise<Series> =>
    ask(withQuery(ofDevice(id, 'series'), { ...times, variable: names.join(), points: BUCKETS }));
  const [coverage, ...answers] = await Promise.all([
    ask<Coverage>(withQuery(ofDevice(id, 'coverage'), { ...times, variable: known.join() })),
    ...groupsOf(known, (name) => current[name]?.every_ms).map(askSeries),
  ]);
  const charts = answers.flatMap((answer) => chartsOf(answer, variables, span));
  const endsLeftOut = answers.some(({ ends_left_out }) => ends_left_out);
  return { key: keyOf(props), known, span, charts, endsLeftOut, coverage: withoutLiveEdge(coverage, DELIVERY_MS) };
}

function Rounding({ charts }: { charts: Plotted[] }): VNode | null {
  const steps = charts.flatMap(({ lines }) =>
    lines.flatMap(({ variable, unit, resolution }) =>
      resolution ? `${variable} to ${formatExact(resolution)} ${formatUnit(unit)}`.trim() : [],
    ),
  );
  return steps.length > 0 ? <p class="faint">Rounded on the gateway: {steps.join(', ')}.</p> : null;
}

export function HistoryCard(props: Props): VNode {
  const { id, variables, range } = props;
  const { fromMs, toMs } = range.span();
  // A fixed range is renewed too: a backlog may be filling it.
  const everyMs = Math.min(SELDOM_MS, Math.max(OFTEN_MS, (toMs - fromMs) / BUCKETS));
  const live = useLoaded(keyOf(props), () => loadHistory(props), everyMs, { keep: true });
  const [saving, setSaving] = useState<{ isBusy?: boolean; problem?: string; remark?: string; key?: string }>({});
  const isOutdated = live.data !== undefined && live.data.key !== keyOf(props);
  const known = (isOutdated ? undefined : live.data?.known) ?? variables;
  const unknown = variables.filter((name) => !known.includes(name));

  function save(): void {
    setSaving({ isBusy: true });
    downloadCsv(id, known, range.span()).then(
      (remark) => setSaving({ remark, key: keyOf(props) }),
      (error) => setSaving({ problem: messageOf(error) }),
    );
  }

  const shown = live.data?.span ?? { fromMs, toMs };
  const tools = (
    <>
      <span class="faint grow">{formatSpan(shown.fromMs, shown.toMs)}</span>
      <RangeBar range={range} />
      <button
        type="button"
        disabled={saving.isBusy || known.length === 0}
        title="Every reading of these variables in this range"
        onClick={save}
      >
        {saving.isBusy ? 'Downloading…' : 'Download CSV'}
      </button>
    </>
  );
  return (
    <Card title="History" aside={tools}>
      {saving.problem && <Notice tone="bad">The download failed. {saving.problem}</Notice>}
      {saving.remark && saving.key === keyOf(props) && <Notice tone="warn">{saving.remark}</Notice>}
      {unknown.length > 0 && (
        <Notice tone="warn">This device has no variable {unknown.join(' or ')}. Pick values above to chart them.</Notice>
      )}
      <Loaded live={live}>
        {({ span, charts, endsLeftOut, coverage }) => (
          <div class={isOutdated ? 'history padded outdated' : 'history padded'} aria-busy={isOutdated}>
            {isOutdated && (
              <p class="badge plain" role="status">
                Loading…
              </p>
            )}
            <div class="charts">
              <Shading coverage={coverage} span={span} />
              {charts.map((chart, index) => (
                <Chart
                  key={`${chart.lines[0]?.variable} ${chart.lines[0]?.unit}`}
                  span={span}
                  {...chart}
                  hasTimeAxis={index === charts.length - 1}
                />
              ))}
            </div>
            <Strip coverage={coverage} span={span} />
            <Rounding charts={charts} />
            {endsLeftOut && (
              <p class="faint">
                Retention has left only summaries here. Those that reach beyond this range are not drawn: zoom out to see them.
              </p>
            )}
          </div>
        )}
      </Loaded>
    </Card>
  );
}
