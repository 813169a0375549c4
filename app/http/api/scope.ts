/** Looks up the vhost, queue or exchange that a path names. One that the user may not know of is a 404 too. */
import type { Client, ExchangeListing, QueueRecord, User } from '../../../broker/index.ts';
import { type Call, found, type Handler, type Reply, type RouteTable } from '../route.ts';
import type { Parts } from './parts.ts';

/** The default exchange has the empty name, so paths call it `amq.default`. */
export function exchangeNamed(segment: string): string {
  return segment === 'amq.default' ? '' : segment;
}

export function checkVhost({ core }: Parts, user: User, vhost: string): void {
  found(
    core.management.vhosts(user).find((each) => each === vhost),
    `vhost ${vhost}`,
  );
}

/**
 * Makes the two entries of a route table for a listing: `key` for all vhosts, and `key/*` for the one that the path
 * names. `answer` gets a test of whether an item is in the vhosts asked for, and the vhost's name if there is one.
 */
export function perVhost(
  parts: Parts,
  key: keyof RouteTable,
  answer: (
    call: Call,
    isWanted: (item: { vhost: string }) => boolean,
    only?: string,
  ) => Reply | Promise<Reply>,
): RouteTable {
  const handle: Handler = (call, only?: string) => {
    if (only !== undefined) checkVhost(parts, call.user, only);
    return answer(call, ({ vhost }) => only === undefined || vhost === only, only);
  };
  return { [key]: handle, [`${key}/*`]: handle };
}

export function queueAt(parts: Parts, user: User, vhost: string, name: string): QueueRecord {
  checkVhost(parts, user, vhost);
  return found(parts.core.management.queue(user, vhost, name), `queue ${name}`);
}

export function exchangeAt(parts: Parts, user: User, vhost: string, segment: string): ExchangeListing {
  checkVhost(parts, user, vhost);
  return found(parts.core.management.exchange(user, vhost, exchangeNamed(segment)), `exchange ${segment}`);
}

/** Runs `act` with a client of the core, so that a change has the same checks and permissions as one over AMQP. */
export async function asClient<Result>(
  parts: Parts,
  user: User,
  vhost: string,
  act: (client: Client) => Promise<Result>,
): Promise<Result> {
  checkVhost(parts, user, vhost);
  const client = parts.core.connectForRequest(user, vhost);
  try {
    return await act(client);
  } finally {
    client.close();
  }
}

/** As `asClient`, for a long wait. `atHangUp` names the client's method that ends it if the caller hangs up. */
export function asWaitingClient<Result>(
  parts: Parts,
  { user, socket }: Call,
  vhost: string,
  atHangUp: 'close' | 'abandon',
  act: (client: Client) => Promise<Result>,
): Promise<Result> {
  return asClient(parts, user, vhost, async (client) => {
    const end = (): void => client[atHangUp]();
    if (socket?.destroyed) end();
    socket?.on('close', end);
    try {
      return await act(client);
    } finally {
      socket?.off('close', end);
    }
  });
}
