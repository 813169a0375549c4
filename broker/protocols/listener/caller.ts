import type { Socket } from 'node:net';
import { isLoopback } from '../../../runtime/index.ts';
import type { Caller } from '../../core/index.ts';

/** A port on `::` shows IPv4 addresses in a form of its own. */
export function unmapped(address = ''): string {
  return address.replace(/^::ffff:(?=\d+\.)/, '');
}

export function callerOf(socket: Socket): Caller {
  const address = unmapped(socket.remoteAddress);
  return { address, local: isLoopback(address) };
}
