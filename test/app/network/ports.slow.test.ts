import { once } from 'node:events';
import { createServer, Server } from 'node:net';
import amqplib from 'amqplib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { newAuthority, writePems } from '../../broker/protocols/listener/certificates.ts';
import { startTestBrokers } from '../../support/brokers.ts';
import { temporaryDirectory } from '../../support/directory.ts';

/** Plays another program, which is given each port the moment that it is free. */
function takeFreedPorts() {
  const takers = [];
  const close = Reflect.get(Server.prototype, 'close');
  const spy = vi.spyOn(Server.prototype, 'close').mockImplementation(function (done) {
    const bound = this.address();
    close.call(this, done);
    // A real program may be quicker still.
    if (bound?.port)
      takers.push(
        createServer()
          .on('error', () => {})
          .listen(bound.port, bound.address),
      );
    return this;
  });
  onTestFinished(() => {
    spy.mockRestore();
    for (const taker of takers) taker.close();
  });
}

test('brokers that ask for any port lose none to another program while they start', async () => {
  const directory = temporaryDirectory();
  const authority = await newAuthority();
  const { ca } = authority;
  const files = writePems(directory, { ...(await authority.issue('broker')), ca });
  takeFreedPorts();
  const [a, b] = await startTestBrokers(2, { amqps: '0', https: '0', ...files });
  const plain = await amqplib.connect(a.amqpUrl);
  const secure = await amqplib.connect(`amqps://127.0.0.1:${b.amqpsPort}`, { ca, servername: 'localhost' });
  await (await plain.createChannel()).assertQueue('shared');
  expect(await (await secure.createChannel()).checkQueue('shared')).toMatchObject({ queue: 'shared' });
  await Promise.all([plain.close(), secure.close()]);
});

test.each(['amqp', 'http', 'listen'])(
  'a port in use as %s is one line that says what to do',
  async (setting) => {
    const taker = createServer().listen(0, '127.0.0.1');
    onTestFinished(() => void taker.close());
    await once(taker, 'listening');
    const { port } = taker.address();
    await expect(startTestBrokers(1, { [setting]: String(port) })).rejects.toThrow(
      `--${setting} 127.0.0.1:${port} is in use: stop`,
    );
  },
);
