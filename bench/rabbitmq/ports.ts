/** RabbitMQ can't be asked to pick its ports, and they are unbound for seconds while it starts or restarts. */
import { once } from 'node:events';
import { createServer, type Server } from 'node:net';

/** Below those that the kernel hands to whoever asks for any port. */
const FIRST_PORT = 21_000;
const LAST_PORT = 22_999;

export interface Reservation {
  readonly ports: readonly number[];
  release(): void;
}

function tryListening(host: string, port: number): Promise<Server | undefined> {
  const server = createServer((socket) => socket.destroy()).unref();
  return once(server.listen(port, host), 'listening').then(
    () => server,
    () => undefined,
  );
}

/** Free ports that no other caller gets, in any process: an odd port belongs to whoever listens on the one before. */
export async function reservePorts(host: string, count: number): Promise<Reservation> {
  const ports: number[] = [];
  const guards: Server[] = [];
  const release = (): void => {
    for (const guard of guards.splice(0)) guard.close();
  };
  for (let port = FIRST_PORT; port < LAST_PORT && ports.length < count; port += 2) {
    const guard = await tryListening(host, port);
    if (guard === undefined) continue;
    guards.push(guard);
    const trial = await tryListening(host, port + 1);
    if (trial === undefined) continue;
    await once(trial.close(), 'close');
    ports.push(port + 1);
  }
  if (ports.length === count) return { ports, release };
  release();
  throw new Error(`RabbitMQ needs ${count} free ports from ${FIRST_PORT} to ${LAST_PORT} on ${host}`);
}
