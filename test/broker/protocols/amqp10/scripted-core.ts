/** The adapter on a real socket, over a core whose receipts, congestion and clock are in the test's hands. */
import { once } from 'node:events';
import { createServer } from 'node:net';
import { onTestFinished } from 'vitest';
import { serveAmqp10 } from '../../../../broker/protocols/amqp10/index.ts';
import { BrokerError } from '../../../../broker/core/index.ts';
import { realClock, realRandom, silentLog } from '../../../../runtime/index.ts';

export async function serveScripted(options = {}) {
  const script = {
    port: 0,
    published: [],
    result: () => 'routed',
    waitingForRoom: [],
    checked: Promise.resolve(),
    closedClients: 0,
    errors: [],
    served: [],
    sockets: [],
    timers: new Set(),
  };
  const user = { name: 'guest', administrator: false };
  const client = {
    user,
    vhost: '/',
    checkTarget: () => script.checked,
    publish(message, receipt) {
      const result = script.result();
      if (typeof result === 'string') script.published.push({ message, receipt });
      return result;
    },
    whenRoom: (resume) => script.waitingForRoom.push(resume),
    close: () => script.closedClients++,
  };
  const core = {
    login: async () =>
      options.guestAllowed === false ? Promise.reject(new BrokerError('ACCESS_REFUSED', 'no')) : user,
    connect: () => client,
  };
  const after = (delayMs, run) => {
    const cancel = () => {
      script.timers.delete(entry);
      timer.cancel();
    };
    const fire = () => {
      cancel();
      run();
    };
    const timer = realClock.after(delayMs, fire);
    const entry = { delayMs, fire };
    script.timers.add(entry);
    return { cancel };
  };
  const log = { ...silentLog, error: (fields) => script.errors.push(fields) };
  const runtime = { clock: { ...realClock, after }, random: realRandom, log };
  const server = createServer({ pauseOnConnect: true }, (socket) => {
    script.sockets.push(socket);
    const caller = { address: '127.0.0.1', local: true };
    script.served.push(
      serveAmqp10(socket, { runtime, core, caller, node: 'n', version: '1.2.3', ...options }),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    for (const socket of script.sockets) socket.destroy();
    server.close();
  });
  script.port = server.address().port;
  return script;
}
