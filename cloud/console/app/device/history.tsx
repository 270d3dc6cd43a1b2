import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { messageOf } from '../../../../shared/errors.ts';
import type { Coverage, Series } from '../answers.ts';
import { ask, ofDevice, request, withQuery } from '../api.ts';
import { DELIVERY_MS, formatSpan } from '../format.ts';
import { OFTEN_MS, SELDOM_MS, useLoaded } from '../live.ts';
import { Card, Loaded, Notice } from '../parts/basics.tsx';
import { Chart } from './chart.tsx';
import type { Range, Span } from './range.ts';
import { RangeBar } from './range-bar.tsx';
import { Shading, Strip, withoutLiveEdge } from './strip.tsx';

interface Props {
  id: string;
  variables: string[];
  range: Range;
}

interface History {
  span: Span;
  times: number[];
  charts: (Series['series'][number] & { colour: number })[][];
  coverage: Coverage;
}

const BUCKETS = 1000;

async function loadHistory({ id, variables, range }: Props): Promise<History> {
  const span = range.span();
  const times = { from: new Date(span.fromMs).toISOString(), to: new Date(span.toMs).toISOString() };
  const [{ series, times_ms, step_ms }, coverage] = await Promise.all([
    ask<Series>(withQuery(ofDevice(id, 'series'), { ...times, variable: variables.join(), points: BUCKETS })),
    ask<Coverage>(withQuery(ofDevice(id, 'coverage'), times)),
  ]);
  const lines = series.map((line) => ({ ...line, colour: variables.indexOf(line.variable) })).sort((a, b) => a.colour - b.colour);
  return {
    span,
    times: times_ms.map((ms) => ms + step_ms / 2),
    charts: [...new Set(lines.map(({ unit }) => unit))].map((unit) => lines.filter((line) => line.unit === unit)),
    coverage: withoutLiveEdge(coverage, DELIVERY_MS),
  };
}

/** The token goes in a header, so the file is fetched first and then handed to the browser. */
async function download({ id, variables, range }: Props): Promise<void> {
  const [from, to] = Object.values(range.span()).map((ms) => new Date(ms).toISOString());
  const response = await request(withQuery('export', { device: id, variable: variables.join(), from, to }));
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement('a'), { href, download: `${id}-${from?.slice(0, 10)}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), SELDOM_MS);
}

export function HistoryCard(props: Props): VNode {
  const { variables, range } = props;
  const { fromMs, toMs } = range.span();
  // A fixed range is renewed too: a backlog may be filling it.
  const everyMs = Math.min(SELDOM_MS, Math.max(OFTEN_MS, (toMs - fromMs) / BUCKETS));
  const live = useLoaded(`${range.key} ${variables}`, () => loadHistory(props), everyMs, { keep: true });
  const [saving, setSaving] = useState<{ isBusy?: boolean; problem?: string }>({});

  function save(): void {
    setSaving({ isBusy: true });
    download(props).then(
      () => setSaving({}),
      (error) => setSaving({ problem: messageOf(error) }),
    );
  }

  const tools = (
    <>
      <span class="faint grow">{live.data && formatSpan(live.data.span.fromMs, live.data.span.toMs)}</span>
      <RangeBar range={range} />
      <button type="button" disabled={saving.isBusy} title="Every reading of these variables in this range" onClick={save}>
        {saving.isBusy ? 'Downloading…' : 'Download CSV'}
      </button>
    </>
  );
  return (
    <Card title="History" aside={tools}>
      {saving.problem && <Notice tone="bad">The download failed. {saving.problem}</Notice>}
      <Loaded live={live}>
        {({ span, times, charts, coverage }) => (
          <div class="history padded">
            <div class="charts">
              <Shading coverage={coverage} span={span} />
              {charts.map((lines, index) => (
                <Chart key={lines[0]?.unit} span={span} times={times} lines={lines} hasTimeAxis={index === charts.length - 1} />
              ))}
            </div>
            <Strip coverage={coverage} span={span} />
          </div>
        )}
      </Loaded>
    </Card>
  );
}
