/** Divides the file descriptors among the ports, so that a flood of connections can't take the store's. */
import { readFile } from 'node:fs/promises';
import type { Log } from '../../runtime/index.ts';
import type { Settings } from '../settings/index.ts';

/** How many sockets of each kind may be open at once. */
export interface SocketLimits {
  readonly amqp: number;
  /** AMQP clients over the limit that wait to be told so. */
  readonly refusals: number;
  readonly http: number;
  readonly tlsHandshakes: number;
  /** Links that other brokers have dialled. */
  readonly links: number;
}

const USUAL: SocketLimits = { amqp: 10_000, refusals: 100, http: 1024, tlsHandshakes: 4096, links: 1280 };
const LEAST_SOCKETS = 16;
/** The bounds on what is kept back for Node itself, the store's files, and the connections that this broker dials. */
const LEAST_KEPT = 128;
const MOST_KEPT = 512;

/** Gives each kind of socket its usual limit, scaled down alike if there are too few descriptors. */
export function shareDescriptors(descriptors: number, hasTls: boolean): SocketLimits {
  const usual = hasTls ? USUAL : { ...USUAL, tlsHandshakes: 0 };
  const kept = Math.min(Math.max(descriptors / 8, LEAST_KEPT), MOST_KEPT);
  const kinds = Object.values<number>({ ...usual }).filter((most) => most > 0);
  const least = LEAST_SOCKETS * kinds.length;
  const part = (descriptors - kept - least) / (kinds.reduce((sum, most) => sum + most) - least);
  const share = (most: number): number =>
    most && LEAST_SOCKETS + Math.floor((most - LEAST_SOCKETS) * Math.min(Math.max(part, 0), 1));
  const limits = { ...usual };
  for (const kind of Object.keys(limits) as (keyof SocketLimits)[]) limits[kind] = share(usual[kind]);
  return limits;
}

/** Reads `ulimit -n`, which Node has raised to the hard limit. Only Linux tells it cheaply, so others get none. */
async function descriptorLimit(): Promise<number> {
  const limits = await readFile('/proc/self/limits', 'latin1').catch(() => '');
  return Number(/^Max open files +(\d+)/m.exec(limits)?.[1] ?? Infinity);
}

export async function socketLimits({ amqps, https }: Settings, log: Log): Promise<SocketLimits> {
  const descriptors = await descriptorLimit();
  const limits = shareDescriptors(descriptors, (amqps ?? https) !== undefined);
  if (limits.amqp < USUAL.amqp)
    log.info(
      { descriptors, clients: limits.amqp },
      'ulimit -n lowers the number of clients that can connect',
    );
  return limits;
}
