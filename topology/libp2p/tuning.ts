/**
 * Tunes what libp2p has no settings for, by reaching into the internals of the pinned versions. With other versions a
 * link would still work, only slower, and the transport's tests would fail.
 */
import { Socket } from 'node:net';
import type { Writable } from 'node:stream';
import type { Connection, MultiaddrConnection, Stream, Transport } from '@libp2p/interface';
import type { Multiaddr } from '@multiformats/multiaddr';
import type { Address } from '../address.ts';
import type { Dialling } from './options.ts';

const WINDOW_UPDATE_BYTES = 256 * 1024;
export const SOCKET_BUFFER_BYTES = 1024 * 1024;

interface YamuxInside {
  recvWindow?: number;
  recvWindowCapacity?: number;
  sendWindowUpdate?: () => void;
}

interface SocketInside {
  socket?: unknown;
  /** Added by `gatherWrites`. */
  isTcp?: true;
  /** Added by `gatherSetUp`. */
  endSetUp?(): void;
  sendData(
    this: SocketInside,
    data: Iterable<Uint8Array> & { byteLength: number },
  ): {
    sentBytes: number;
    canSendMore: boolean;
  };
}

/** yamux answers every frame with a window update, which doubles the packets and the work of a link. */
export function batchWindowUpdates(stream: Stream): void {
  const inside = stream as YamuxInside;
  const send = inside.sendWindowUpdate?.bind(stream);
  inside.sendWindowUpdate = () => {
    if ((inside.recvWindow ?? Infinity) - (inside.recvWindowCapacity ?? 0) >= WINDOW_UPDATE_BYTES) send?.();
  };
}

/** The TCP socket beneath a connection, whichever transport made it. */
export function socketOf(connection: Connection): Socket | undefined {
  const socket = (connection as { maConn?: SocketInside }).maConn?.socket;
  return socket instanceof Socket ? socket : undefined;
}

/** A set-up is many small writes, each of which would be a packet. This sends those of one turn together, until `endSetUp`. */
export function gatherSetUp(connection: MultiaddrConnection, carrier: Writable): void {
  const inside = connection as unknown as SocketInside;
  const sendData = inside.sendData.bind(inside);
  inside.endSetUp = () => {
    inside.sendData = sendData;
  };
  inside.sendData = (data) => {
    if (carrier.writableCorked === 0) {
      carrier.cork();
      setImmediate(() => carrier.uncork());
    }
    return sendData(data);
  };
}

export function endSetUp(connection: Connection): void {
  (connection as { maConn?: SocketInside }).maConn?.endSetUp?.();
}

/**
 * libp2p sends a Noise message as up to four TCP segments, and waits for a drain after every 16 KB.
 * This makes it one system call, with a deeper buffer.
 */
export function gatherWrites(connection: MultiaddrConnection): MultiaddrConnection {
  const inside = connection as unknown as SocketInside;
  const { socket } = inside;
  if (!(socket instanceof Socket)) return connection;
  inside.isTcp = true;
  inside.sendData = (data) => ({ sentBytes: data.byteLength, canSendMore: writeTogether(socket, [...data]) });
  gatherSetUp(connection, socket);
  return connection;
}

/** Whether Noise's messages are all that the connection's socket carries, as they aren't in a WebSocket. */
export function isTcp(connection: Connection): boolean {
  return (connection as { maConn?: SocketInside }).maConn?.isTcp === true;
}

/** Returns whether the socket has room for more. */
export function writeTogether(socket: Socket, parts: readonly Uint8Array[]): boolean {
  if (parts.length > 1) socket.cork();
  for (const part of parts) socket.write(part);
  if (parts.length > 1) socket.uncork();
  return socket.writableLength < SOCKET_BUFFER_BYTES;
}

/** Has the TCP transport get its sockets from `connect`, so that the winner of a race of addresses is kept. */
export function connectWith(
  transport: Transport,
  connect: (address: Address, dialling: Dialling) => Promise<Socket>,
): void {
  const _connect = (address: Multiaddr, dialling: Dialling): Promise<Socket> => {
    const [host, port] = address.getComponents();
    return connect({ host: host?.value ?? '', port: Number(port?.value) }, dialling);
  };
  Object.assign(transport, { _connect });
}

export interface AddressesInside {
  _updatePeerStoreAddresses?: { stop?(): void };
}

/** A stopped node still has a timer running, which would keep a program that embeds a broker a second longer. */
export function stopAddressUpdates(addresses: AddressesInside): void {
  addresses._updatePeerStoreAddresses?.stop?.();
}
