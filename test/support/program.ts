/** The built program, as users run it. `npm run build` makes it. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { onTestFailed, onTestFinished } from 'vitest';
import { reservePorts } from '../../bench/cluster/ports.ts';
import { Cluster } from '../../bench/index.ts';
import { temporaryDirectory } from './directory.ts';

export const ROOT = join(import.meta.dirname, '../..');
export const PROGRAM = join(ROOT, 'dist/oigy.js');

/** Runs a command in a directory of its own, until it ends or the test does. */
export function launch(command: string[], environment = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('OIGY_'));
  const child = spawn(command[0], command.slice(1), {
    cwd: temporaryDirectory(),
    env: { ...Object.fromEntries(inherited), ...environment },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
    });
  }
  const ended = once(child, 'close').then(([status]) => ({ status, ...output }));
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await ended;
  });
  return { child, output, ended };
}

export function oigy(words: string[], environment = {}) {
  return launch([process.execPath, PROGRAM, ...words], environment);
}

/** A cluster's `ports`, which no test that runs alongside can get while a broker is down. */
export async function portsFor(names: string[]) {
  const { ports, release } = await reservePorts(3 * names.length);
  const at = (index) => ({
    amqp: ports[3 * index],
    listen: ports[3 * index + 1],
    http: ports[3 * index + 2],
  });
  return { ports: at, release };
}

/** A cluster that lasts as long as the test, and prints its brokers' logs if that fails. */
export async function startCluster(options) {
  const { ports, release } = await portsFor(options.names);
  onTestFinished(release);
  const cluster = await Cluster.start({ program: PROGRAM, ports, ...options });
  onTestFinished(() => cluster.close());
  onTestFailed(() => {
    for (const { name, log } of cluster.brokers) console.log(`${name}:\n${log.slice(-40).join('\n')}`);
  });
  return cluster;
}
