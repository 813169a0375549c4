import { expect, onTestFinished } from 'vitest';
import { realClock, realRandom, silentLog } from '../../../runtime/index.ts';
import { parseAddress } from '../../../topology/address.ts';
import { newIdentity, startLibp2pTransport } from '../../../topology/index.ts';

export async function selfSigned() {
  const { generate } = await import('selfsigned');
  const made = await generate([{ name: 'commonName', value: 'stranger' }], {
    keyType: 'ec',
    algorithm: 'sha256',
  });
  return { cert: made.cert, key: made.private };
}

/** A libp2p transport on loopback, stopped when the test ends. */
export async function realTransport({
  listen = ['127.0.0.1:0'],
  identity,
  log = silentLog,
  maxSockets,
} = {}) {
  const runtime = { clock: realClock, random: realRandom, log };
  const credentials = listen.some((address) => address.startsWith('wss:')) ? await selfSigned() : undefined;
  const options = {
    runtime,
    identity: identity ?? (await newIdentity()),
    maxSockets,
    certificate: () => credentials,
  };
  const transport = await startLibp2pTransport(options);
  onTestFinished(() => transport.stop());
  for (const address of listen) await transport.listen(parseAddress(address));
  return transport;
}

export const real = (address = '127.0.0.1:0') => ({
  start: () => realTransport({ listen: [address] }),
  until: (done) => expect.poll(done).toBe(true),
});

export function record(connection) {
  const end = { connection, parts: [], bytes: 0, drains: 0, closes: 0 };
  connection.attach({
    onData(bytes) {
      end.parts.push(bytes);
      end.bytes += bytes.length;
    },
    onDrain: () => end.drains++,
    onClose: () => end.closes++,
  });
  return end;
}

export async function dial({ until }, from, address) {
  let outcome;
  from.dial(address, (result) => (outcome = result instanceof Error ? result : record(result)));
  await until(() => outcome !== undefined);
  return outcome;
}

export async function connected(network) {
  const [a, b] = [await network.start(), await network.start()];
  const accepted = [];
  b.accepted.on((connection) => accepted.push(record(connection)));
  const near = await dial(network, a, b.addresses[0]);
  await network.until(() => accepted.length === 1);
  return { a, b, near, far: accepted[0], accepted };
}
