import type { VNode } from 'preact';
import { type Address, linkTo } from '../address.ts';
import type { Device, GatewayDetail, Latest } from '../answers.ts';
import { ofDevice, ofGateway, withQuery } from '../api.ts';
import { CommandCard } from '../device/commands.tsx';
import { ConsumptionCard } from '../device/consumption.tsx';
import { HistoryCard } from '../device/history.tsx';
import { type LiveData, LiveDataNotice, useLiveData } from '../device/live-data.tsx';
import { DeviceNotice, ManageCard } from '../device/manage.tsx';
import { rangeOf } from '../device/range.ts';
import { RatioCard } from '../device/ratios.tsx';
import { chartedOf, Values } from '../device/values.tsx';
import { OFTEN_MS, SOMETIMES_MS, useAnswer } from '../live.ts';
import { Badge, Card, Empty, Heading, Light, Loaded, Notice } from '../parts/basics.tsx';
import { RuleGroups } from '../parts/rule-groups.tsx';
import { linkInWords } from '../words.ts';

/** A chart of a gateway that holds its readings reaches back this many sendings, or it would be mostly empty. */
const SENDINGS_CHARTED = 4;

interface ReadingsProps {
  device: Device;
  latest: Latest;
  live: LiveData | undefined;
  query: Address['query'];
}

function Readings({ device, latest, live, query }: ReadingsProps): VNode {
  const id = device.device_id;
  const charted = chartedOf(query.variable, latest);
  const counters = Object.keys(latest.values).filter((name) => latest.values[name]?.counter);
  const heldMs = live && live.state !== 'live' ? live.held_for_ms : 0;
  const everyMs = (live?.state === 'live' && latest.poll_every_ms) || latest.every_ms;
  const lacksRatio = device.warnings.includes('CT_CONFIG_MISS');
  return (
    <>
      {lacksRatio && (
        <Notice tone="warn">No CT ratio is known, so current, power and energy have no values. Set one under Calibration.</Notice>
      )}
      <Values latest={latest} charted={charted} heldMs={heldMs} />
      <HistoryCard
        id={id}
        variables={charted}
        current={latest.values}
        range={rangeOf(query, everyMs, SENDINGS_CHARTED * heldMs)}
      />
      <div class="pair">
        {counters.length > 0 && <ConsumptionCard id={id} counters={counters} chosen={query.counter} />}
        <Card title="Rules" aside={<a href={linkTo('alarms', '', { device: id })}>Alarms of this device</a>}>
          <RuleGroups device={id} />
        </Card>
        <RatioCard device={device} />
        {!device.removed_at && <CommandCard id={id} />}
        <ManageCard device={device} />
      </div>
    </>
  );
}

export function DevicePage({ id, query }: Omit<Address, 'page'>): VNode {
  const device = useAnswer<Device>(withQuery(ofDevice(id), { include_removed: true }), SOMETIMES_MS);
  const latest = useAnswer<Latest>(ofDevice(id, 'latest'), OFTEN_MS);
  const live = useLiveData(id);
  const { gateway_id, device_type, status, removed_at } = device.data ?? {};
  const gateway = useAnswer<GatewayDetail>(gateway_id ? ofGateway(gateway_id) : null, SOMETIMES_MS);
  const link = gateway.data && !gateway.error && linkInWords(gateway.data);
  const trail: [string, string][] = [['Fleet', linkTo('')]];
  if (gateway_id) trail.push([gateway_id, linkTo('gateways', gateway_id)]);
  return (
    <>
      <Heading title={id} trail={trail}>
        <span class="badges">
          <span class="faint">{device_type}</span>
          {(removed_at || status === 'inactive') && <Badge of={[removed_at ? 'Removed' : 'Inactive', 'warn']} />}
          {link && <Light of={[`Gateway ${link[0].toLowerCase()}`, link[1]]} />}
        </span>
      </Heading>
      {device.data && <DeviceNotice device={device.data} />}
      {live && status === 'active' && !removed_at && <LiveDataNotice id={id} of={live} />}
      {!device.data ? (
        <Loaded live={device}>{() => null}</Loaded>
      ) : latest.error?.status === 404 ? (
        <>
          <Empty title="No readings">{latest.error.message}</Empty>
          <div class="pair">
            <RatioCard device={device.data} />
            <ManageCard device={device.data} />
          </div>
        </>
      ) : (
        <Loaded live={latest}>
          {(values) => <Readings device={device.data as Device} latest={values} live={live} query={query} />}
        </Loaded>
      )}
    </>
  );
}
