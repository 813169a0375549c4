/**
 * AMQP 0-9-1 as RabbitMQ speaks it, as an adapter over the core. A connection reads frames and hands them to its
 * channels, each of which carries out its operations in order. Properties and bodies stay opaque bytes.
 */
import type { Socket } from 'node:net';
import type { ClientConnection, ServeOptions } from '../common/index.ts';
import { Amqp091Connection } from './connection.ts';

export { FRAME_END, FrameReader, FrameType } from './frame-reader.ts';
export { BASIC_CLASS, decode, encode, Method } from './methods.ts';

/** Serves a socket whose protocol header has been read. */
export function serveAmqp091(socket: Socket, options: ServeOptions): ClientConnection {
  return new Amqp091Connection(socket, options);
}
