import type { Socket } from 'node:net';
import type { Runtime, Timer } from '../../../runtime/index.ts';
import type { Alarm } from '../../core/index.ts';

/** A connection with less than this unsent is not worth closing. */
const UNSENT_BYTES = 256 * 1024;
const STALL_MS = 30_000;

interface Handle {
  readonly writeQueueSize?: number;
  /** The TCP handle under a TLS one. */
  readonly _parent?: Handle;
}

/**
 * Returns a text that changes whenever the client has read something. A stream counts a write as unsent until all of it
 * has gone, which can take minutes on a slow link, so the socket's handle is asked too, as Node's own timeout does.
 */
function progressOf(socket: Socket): string {
  const handle = (socket as { _handle?: Handle | null })._handle;
  return `${socket.bytesWritten - socket.writableLength} ${(handle?._parent ?? handle)?.writeQueueSize}`;
}

/**
 * Closes the connections that read nothing for `STALL_MS` of a memory alarm. Output stays in memory until its client
 * reads it, so a few such clients could keep the alarm on for ever. Returns a function that stops the watching.
 */
export function closeStalledReaders(
  { clock, log }: Runtime,
  alarm: Alarm,
  sockets: () => Iterable<Socket>,
): () => void {
  let timer: Timer | undefined;
  const look = (before: ReadonlyMap<Socket, string>): void => {
    const now = new Map<Socket, string>();
    for (const socket of sockets()) {
      if (socket.writableLength < UNSENT_BYTES) continue;
      now.set(socket, progressOf(socket));
      if (before.get(socket) !== now.get(socket)) continue;
      const fields = { client: socket.remoteAddress, unsentBytes: socket.writableLength };
      log.warn(fields, 'closing a connection that reads nothing while the broker is low on memory');
      socket.destroy();
    }
    timer = clock.after(STALL_MS, () => look(now));
  };
  const stopListening = alarm.changed.on(() => {
    if (alarm.staging?.host.isShortOf.memory !== true) {
      timer?.cancel();
      timer = undefined;
    } else if (timer === undefined) look(new Map());
  });
  return () => {
    stopListening();
    timer?.cancel();
  };
}
