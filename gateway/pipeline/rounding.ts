// Rounds the polls of devices that have a `resolution`, before anything records or judges them.
import type { Layout } from '../../shared/records/layout.ts';
import { roundedLayout, roundedValues } from '../../shared/records/rounding.ts';
import type { Ratios } from '../../shared/records/values.ts';
import type { SlowGroup } from '../../shared/site/layouts.ts';
import type { Device } from '../../shared/site/site.ts';
import type { Poll } from '../poll/site.ts';

/** Each device with the layouts of its rounded values. They depend on its ratios, which the cloud may change. */
const roundedDevices = new WeakMap<Device, { ratios: Ratios; device: Device }>();

function roundedDevice(exact: Device, ratios: Ratios): Device {
  const known = roundedDevices.get(exact);
  if (known && known.ratios.ct === ratios.ct && known.ratios.vt === ratios.vt) return known.device;
  const round = (layout: Layout): Layout => roundedLayout(layout, exact.resolutions, ratios);
  const slow = exact.slow.map((group) => ({ ...group, layout: group.layout && round(group.layout) }));
  const device = { ...exact, layout: round(exact.layout), slow };
  roundedDevices.set(exact, { ratios, device });
  return device;
}

export function roundedPoll(poll: Poll, ratios: Ratios): Poll {
  const exact = poll.device;
  const device = roundedDevice(exact, ratios);
  const slow = poll.slow?.map((reading) => {
    const { layout } = reading.group;
    const group = device.slow[exact.slow.indexOf(reading.group)] as SlowGroup;
    return layout ? { ...reading, group, values: roundedValues(reading.values, layout, group.layout as Layout) } : reading;
  });
  return { ...poll, device, values: roundedValues(poll.values, exact.layout, device.layout), slow };
}
