/** Loopback ports that stay a server's own while it starts or is down. Those that port 0 gives do not. */
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:net';

/** Below those that the kernel hands to whoever asks for any port. */
const FIRST_PORT = 21_000;
const PAIRS = 2000;

export interface ReservedPorts {
  readonly ports: readonly number[];
  readonly release: () => void;
}

function tryListening(port: number): Promise<Server | undefined> {
  const server = createServer((socket) => socket.destroy()).unref();
  return once(server.listen(port, '127.0.0.1'), 'listening').then(
    () => server,
    () => undefined,
  );
}

/** Free ports that no other caller gets, in any process: an odd port belongs to whoever listens on the one before. */
export async function reservePorts(count: number): Promise<ReservedPorts> {
  const ports: number[] = [];
  const guards: Server[] = [];
  const release = (): void => {
    for (const guard of guards.splice(0)) guard.close();
  };
  // Not always from the first, where the clients of a server that has just ended may still be knocking.
  const start = randomInt(PAIRS);
  for (let tried = 0; tried < PAIRS && ports.length < count; tried++) {
    const port = FIRST_PORT + 2 * ((start + tried) % PAIRS);
    const guard = await tryListening(port);
    if (guard === undefined) continue;
    guards.push(guard);
    const trial = await tryListening(port + 1);
    if (trial === undefined) continue;
    await once(trial.close(), 'close');
    ports.push(port + 1);
  }
  if (ports.length === count) return { ports, release };
  release();
  throw new Error(`there are not ${count} free ports from ${FIRST_PORT} to ${FIRST_PORT + 2 * PAIRS}`);
}
