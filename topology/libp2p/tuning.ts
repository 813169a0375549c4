/**
 * Tunes what libp2p has no settings for, by reaching into the internals of the pinned versions. With other versions a
 * link would still work, only slower, and the transport's tests would fail.
 */
import { Socket } from 'node:net';
import type { Connection, Stream } from '@libp2p/interface';

const WINDOW_UPDATE_BYTES = 256 * 1024;
const SOCKET_BUFFER_BYTES = 1024 * 1024;

interface YamuxInside {
  recvWindow?: number;
  recvWindowCapacity?: number;
  sendWindowUpdate?: () => void;
}

interface ConnectionInside {
  maConn?: {
    socket?: unknown;
    sendData(data: Iterable<Uint8Array> & { byteLength: number }): {
      sentBytes: number;
      canSendMore: boolean;
    };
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

export function socketOf(connection: Connection): Socket | undefined {
  const socket = (connection as ConnectionInside).maConn?.socket;
  return socket instanceof Socket ? socket : undefined;
}

/**
 * libp2p sends a Noise message as up to four TCP segments, and waits for a drain after every 16 KB.
 * This makes it one system call, with a deeper buffer. Returns the socket.
 */
export function gatherWrites(connection: Connection): Socket | undefined {
  const { maConn } = connection as ConnectionInside;
  const socket = socketOf(connection);
  if (maConn === undefined || socket === undefined) return undefined;
  maConn.sendData = (data) => {
    socket.cork();
    for (const part of data) socket.write(part);
    socket.uncork();
    return { sentBytes: data.byteLength, canSendMore: socket.writableLength < SOCKET_BUFFER_BYTES };
  };
  return socket;
}

export interface AddressesInside {
  _updatePeerStoreAddresses?: { stop?(): void };
}

/** A stopped node still has a timer running, which would keep a program that embeds a broker a second longer. */
export function stopAddressUpdates(addresses: AddressesInside): void {
  addresses._updatePeerStoreAddresses?.stop?.();
}
