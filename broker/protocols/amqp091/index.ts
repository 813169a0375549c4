/**
 * AMQP 0-9-1 as RabbitMQ speaks it, as an adapter over the core. A `Connection` reads frames and hands them to
 * its channels, each of which carries out its operations in order. Properties and bodies stay opaque bytes.
 */
import type { Socket } from 'node:net';
import { Connection } from './connection.ts';
import type { ServeOptions } from './handshake.ts';

export { FRAME_END, FrameReader, FrameType } from './frame-reader.ts';
export { BASIC_CLASS, decode, encode, Method } from './methods.ts';
export type { ServeOptions };

/** Serves a socket whose protocol header has been read. */
export function serveAmqp091(
  socket: Socket,
  options: ServeOptions,
): Pick<Connection, 'close' | 'closed' | 'state'> {
  return new Connection(socket, options);
}
