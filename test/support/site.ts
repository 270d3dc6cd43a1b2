import { stringify } from 'yaml';
import { createSite } from '../../gateway/poll/create-site.ts';
import { YamlFile } from '../../shared/config/yaml-file.ts';
import { qualityName } from '../../shared/records/quality.ts';
import { scaledValue } from '../../shared/records/values.ts';
import { filesIn } from '../../shared/site/files.ts';
import { commandOf } from '../../shared/site/lookup.ts';
import { readSite } from '../../shared/site/site.ts';

/** `buses` and `devices`, as YAML text or as the object it stands for. */
export function siteConfig(given, folder = '.') {
  const file = new YamlFile('gateway.yaml', typeof given === 'string' ? given : stringify(given));
  const config = readSite(file, 'gw', filesIn(folder));
  file.throwIfInvalid();
  return config;
}

/** A poll by variable: the scaled value when it is good, the quality when there is no value, or else both. */
export function shown({ device, values, qualities }) {
  const entries = device.layout.points.map((point, index) => {
    const quality = qualityName(qualities?.[index] ?? 0);
    if (Number.isNaN(values[index])) return [point.name, quality];
    const value = scaledValue(values[index], point);
    return [point.name, quality === 'good' ? value : [value, quality]];
  });
  return Object.fromEntries(entries);
}

/** Polls a site until the scope closes, keeping the polls and the log. */
export function startSite(scope, given, options = {}) {
  const config = siteConfig(given);
  const polls = [];
  const logged = [];
  const note = (message) => logged.push(message);
  const site = createSite({ log: { info: note, warn: note, error: note }, onPoll: (poll) => polls.push(poll), ...options });
  site.apply(config);
  scope.defer(() => site.stop());
  const pollsOf = (name) => polls.filter((poll) => poll.device.name === name);
  return {
    site,
    config,
    polls,
    logged,
    pollsOf,
    latest: (name = config.devices[0].name) => pollsOf(name).slice(-1).map(shown)[0],
    write: (command, policy = {}) =>
      site.write(commandOf(config.devices[0], command), { deadlineMs: Infinity, maxRetry: 3, ...policy }),
  };
}
