import type { Socket } from 'node:net';
import { isLoopback } from '../../../runtime/index.ts';
import type { Caller } from '../../core/index.ts';

/** Turns `::ffff:1.2.3.4`, which is how a port on `::` reports an IPv4 address, into `1.2.3.4`. */
export function unmapped(address = ''): string {
  return address.replace(/^::ffff:(?=\d+\.)/, '');
}

/** Says where a client connects from. Logins are throttled by address, and `guest` is only for local clients. */
export function callerOf(socket: Socket): Caller {
  const address = unmapped(socket.remoteAddress);
  return { address, local: isLoopback(address) };
}
