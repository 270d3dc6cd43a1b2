// Makes the passwords of compose.yaml on its first start, and leaves them alone after that.
import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';

/** Readable by every user, as each image has its own. Only the containers that mount the volume can see it. */
function write(path, text) {
  writeFileSync(`${path}.new`, `${text}\n`, { mode: 0o644, flush: true });
  renameSync(`${path}.new`, path);
}

function password(path) {
  if (!existsSync(path)) write(path, randomBytes(32).toString('hex'));
  return readFileSync(path, 'utf8').trim();
}

write('/secrets/postgres/url', `postgres://holdfast:${password('/secrets/postgres/password')}@postgres/holdfast`);

const redisPassword = password('/secrets/redis/password');
write('/secrets/redis/url', `redis://:${redisPassword}@redis`);
write('/secrets/redis/redis.conf', `requirepass ${redisPassword}`);
