import { Option } from 'commander';
import { cloudUrlSchema } from '../../shared/enrolment.ts';
import { UsageError } from '../../shared/errors.ts';
import { parsedBy } from '../../shared/process/command-line.ts';

export interface RedisOptions {
  redisUrl?: string;
}

export function redisOption(): Option {
  return new Option('--redis-url <url>', 'the Redis that caches device details, if there is one').env('REDIS_URL');
}

/** Checked here and not by commander, whose message would repeat the password. */
export function redisUrlOf({ redisUrl }: RedisOptions): string | undefined {
  if (!redisUrl || (URL.canParse(redisUrl) && /^rediss?:\/\//.test(redisUrl))) return redisUrl;
  throw new UsageError('REDIS_URL must look like redis://HOST:6379, or rediss:// for TLS.');
}

export function publicUrlOption(): Option {
  return new Option('--public-url <url>', 'where gateways reach this cloud: mqtts://ingest.example.com:8883')
    .env('HOLDFAST_PUBLIC_URL')
    .argParser(parsedBy(cloudUrlSchema));
}
