import { once } from 'node:events';
import { createServer } from 'node:net';
import { SMTPServer } from 'smtp-server';
import { expect, test } from 'vitest';
import { mailServerOf } from '../../../../cloud/config.ts';
import { send } from '../../../../cloud/notify/channels.ts';
import { freePort } from '../../../../scripts/rigs/processes.ts';
import { SECRET, startReceiver } from '../../../support/alarms/rig.ts';
import { testScope } from '../../../support/scope.ts';

const message = { kind: 'alarm', title: 'Überspannung', text: 'L1 was 312.5 V', urgent: true, facts: {} };
const envelope = (channel, address, secret = null) => ({ idempotencyKey: 'key-1', channel, address, secret });
const attempt = (...given) =>
  send(...given).then(
    () => null,
    ({ message }) => message,
  );
const toMaria = envelope('email', 'maria@example.com');

async function startMailServer() {
  const mails = [];
  const server = new SMTPServer({
    disabledCommands: ['STARTTLS'],
    disableReverseLookup: true,
    allowInsecureAuth: true,
    onAuth: ({ username, password }, _, done) =>
      password === 'p@ss' ? done(null, { user: username }) : done(new Error(`not ${password}`)),
    async onData(stream, { envelope }, done) {
      const [head, ...body] = Buffer.concat(await stream.toArray())
        .toString()
        .split('\r\n\r\n');
      mails.push({ from: envelope.mailFrom.address, to: envelope.rcptTo.map(({ address }) => address), head, body: body.join() });
      done();
    },
  }).on('error', () => {});
  await once(server.listen(0, '127.0.0.1'), 'listening');
  testScope().defer(() => new Promise((resolve) => server.close(resolve)));
  const as = (password) =>
    mailServerOf({ SMTP_URL: `smtp://alarms%40example.com:${password}@127.0.0.1:${server.server.address().port}` });
  return { mails, as };
}

test("e-mail is plain text, and users' words make no header", async () => {
  const { mails, as } = await startMailServer();
  const odd = { ...message, title: 'Hi\r\nBcc: other@example.com', text: '<b>bold</b>\n.\nthe end' };
  expect(await attempt(toMaria, odd, as('p%40ss'))).toBeNull();
  expect(mails).toMatchObject([
    { from: 'alarms@example.com', to: ['maria@example.com'], body: '<b>bold</b>\r\n.\r\nthe end\r\n' },
  ]);
  expect(mails[0].head).toMatch(/^Content-Type: text\/plain/m);
  expect(mails[0].head).toMatch(/^Message-ID: <key-1@holdfast>/m);
  expect(mails[0].head).not.toMatch(/^Bcc/m);
});

test('a wrong mail setting is named, and its password is not', async () => {
  const { as } = await startMailServer();
  expect(await attempt(toMaria, message, as('wrong'))).toBe(
    'The mail server answered 535: check the user and password in SMTP_URL',
  );
  expect(await attempt(toMaria, message, null)).toContain('SMTP_URL');
  expect(() => mailServerOf({ SMTP_URL: 'me:hunter2@mail' })).toThrow(/^SMTP_URL must look like(?!.*hunter2)/);
});

test("ntfy gets JSON at its server's root, cut to its size limit", async () => {
  const receiver = await startReceiver();
  const long = { ...message, text: '語'.repeat(3000) };
  expect(await attempt(envelope('ntfy', `${receiver.url}/push/pumps`, 'tk_1'), long, null)).toBeNull();
  const [{ path, headers, body }] = receiver.requests;
  expect([path, headers.authorization]).toEqual(['/push/', 'Bearer tk_1']);
  expect(body).toMatchObject({
    topic: 'pumps',
    title: 'Überspannung',
    priority: 4,
    sequence_id: 'key-1',
    message: expect.stringMatching(/^語+…$/),
  });
  expect(Buffer.byteLength(body.message)).toBeLessThan(4096);
});

test('a response without end is not read', async () => {
  const receiver = await startReceiver();
  receiver.answer = (response) => response.write('x'.repeat(100_000));
  expect(await attempt(envelope('webhook', receiver.url, SECRET), message, null)).toBeNull();
});

test('a receiver that is absent, or never finishes its answer, is a failure', async () => {
  const absent = `http://127.0.0.1:${await freePort()}/secret`;
  expect(await attempt(envelope('webhook', absent, SECRET), message, null)).toBe(
    'The receiver could not be reached (ECONNREFUSED)',
  );
  const server = createServer((socket) => socket.on('error', () => {}).resume());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  testScope().defer(() => server.close());
  const host = `127.0.0.1:${server.address().port}`;
  const mail = mailServerOf({ SMTP_URL: `smtp://${host}` });
  for (const slow of [toMaria, envelope('webhook', `http://${host}`, SECRET)]) {
    expect(await attempt(slow, message, mail, 200)).toBe('The receiver did not answer in 0.2 s');
  }
});
