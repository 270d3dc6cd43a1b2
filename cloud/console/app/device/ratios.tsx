import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Device, Ratio } from '../answers.ts';
import { ask, ofDevice } from '../api.ts';
import { formatExact, formatTime, formatZone } from '../format.ts';
import { SELDOM_MS, useAnswer } from '../live.ts';
import { Card, Loaded } from '../parts/basics.tsx';
import { useMayOperate } from '../parts/caller.ts';
import { Dialog, type Fields } from '../parts/dialog.tsx';
import { Table } from '../parts/table.tsx';

export function RatioCard({ device }: { device: Device }): VNode {
  const { ct_ratio, vt_ratio } = device.calibration;
  const path = ofDevice(device.device_id, 'ratios');
  const live = useAnswer<{ ratios: Ratio[] }>(path, SELDOM_MS);
  const [isAsking, setAsking] = useState(false);

  function save({ ratio, from }: Fields): Promise<unknown> {
    const valid_from = from ? new Date(from).toISOString() : undefined;
    return ask(path, { method: 'PUT', body: { kind: 'ct', ratio: Number(ratio), valid_from } });
  }

  const button = useMayOperate() && (
    <button type="button" onClick={() => setAsking(true)}>
      Change CT ratio…
    </button>
  );
  return (
    <Card title="Calibration" aside={button}>
      <dl class="facts padded">
        <div>
          <dt>CT ratio</dt>
          <dd>{ct_ratio === null ? 'Not set' : formatExact(ct_ratio)}</dd>
        </div>
        <div>
          <dt>VT ratio</dt>
          <dd>{formatExact(vt_ratio)}</dd>
        </div>
      </dl>
      <Loaded live={live}>
        {({ ratios }) =>
          ratios.length > 0 && (
            <Table
              rows={ratios}
              columns={[
                ['Set in the cloud', ({ kind, ratio }) => `${kind.toUpperCase()} ${formatExact(ratio)}`],
                ['From', ({ valid_from }) => formatTime(valid_from)],
                ['Until', ({ valid_to }) => valid_to && formatTime(valid_to)],
              ]}
            />
          )
        }
      </Loaded>
      {isAsking && (
        <Dialog
          title={`Change the CT ratio of ${device.device_id}?`}
          verb="Change the ratio"
          isRisky
          onConfirm={save}
          onClose={() => setAsking(false)}
        >
          <p>
            Current, power and energy are rescaled from the time you give, and the gateway’s rules use it too. Raw values are
            kept.
          </p>
          <label>
            New ratio (200 for a 1000/5 A transformer)
            <input type="number" name="ratio" min="0.000001" max="1000000000" step="any" required />
          </label>
          <label>
            Valid from, in {formatZone()} (empty for now)
            <input type="datetime-local" name="from" />
          </label>
        </Dialog>
      )}
    </Card>
  );
}
