/**
 * Reserves loopback ports for a server that is yet to start, or will be restarted. A port found by listening on port 0
 * won't do, because any other process may be given it in the meantime.
 */
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:net';

/** The range lies below the kernel's ephemeral ports. */
const FIRST_PORT = 21_000;
const PAIRS = 2000;

function tryListening(port: number): Promise<Server | undefined> {
  const server = createServer((socket) => socket.destroy()).unref();
  return once(server.listen(port, '127.0.0.1'), 'listening').then(
    () => server,
    () => undefined,
  );
}

/**
 * Finds free ports that no other caller gets, in any process. Ports come in pairs: listening on the even one locks the
 * odd one, which is handed out.
 */
export async function reservePorts(count: number): Promise<{ ports: number[]; release: () => void }> {
  const ports: number[] = [];
  const guards: Server[] = [];
  const release = (): void => {
    for (const guard of guards.splice(0)) guard.close();
  };
  // A random start avoids the ports of a server that has just ended, whose clients may still be retrying.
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
