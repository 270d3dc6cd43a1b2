// Tokens that are renewed and rotated while everything else goes wrong.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { hashToken } from '../../../shared/secrets.ts';
// The daemon loads these when it needs them, and loading must take no real time.
import '../../../gateway/credentials/signer.ts';
import '../../../gateway/remote/credentials/renew.ts';

/** A gateway keeps enough earlier tokens for a cloud that is restored from before this many. */
const MAX_RENEWALS = 3;

export class Tokens {
  /** What an existing broker takes, by gateway. */
  passwords = new Map();
  #renewals = 0;
  /** From a rotation, until the technician gets there. */
  #undelivered = null;

  constructor(run) {
    this.run = run;
  }

  async addGateway() {
    const { cloud, gateway } = this.run;
    this.#undelivered = (await cloud.api('POST', 'gateways', { id: gateway.id })).token;
    this.enrol();
  }

  enrol() {
    const { gateway } = this.run;
    if (!this.#undelivered) return;
    writeFileSync(join(gateway.folder, 'token'), this.#undelivered);
    this.passwords.set(gateway.id, this.#undelivered);
    this.#undelivered = null;
  }

  async disturb() {
    const { run } = this;
    const path = `gateways/${run.gateway.id}`;
    if (run.fault(0.1)) this.enrol();
    if (this.#renewals < MAX_RENEWALS && run.fault(0.03)) {
      this.#renewals++;
      run.logOf('operator').info('renew');
      await run.cloud.api('POST', `${path}/renew`);
    }
    if (run.fault(0.002)) {
      run.logOf('operator').info('rotate');
      this.#undelivered = (await run.cloud.api('POST', `${path}/rotate`)).token;
      // A restore would bring back a cloud that does not know the new token.
      run.backup = null;
      run.struck.add('rotation');
    }
  }

  async isSettled() {
    const { cloud, gateway } = this.run;
    return (await cloud.api('GET', `gateways/${gateway.id}/token`)).renewal === null;
  }

  async judge() {
    const { cloud, gateway, link } = this.run;
    const token = await cloud.api('GET', `gateways/${gateway.id}/token`);
    expect(token).toMatchObject({ link: 'online', renewal: null, signs_frames: link.isBehindBroker });
    const [{ hash }] = await cloud.database.db.query('select token_hash as hash from holdfast.gateways where id = $1', [
      gateway.id,
    ]);
    expect(hashToken(gateway.savedToken()), 'the token that a restart would try first').toEqual(Buffer.from(hash));
    const [{ count }] = await cloud.database.db.query("select count(*) from holdfast.retired_tokens where reason = 'renewed'");
    return { [link.isBehindBroker ? 'renewed behind a broker' : 'renewed']: count };
  }
}
