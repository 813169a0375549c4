/** Opens and watches the socket to the remote broker, for both protocols. */
import { connect, isIP, type Socket } from 'node:net';
import { connect as connectSecurely } from 'node:tls';
import { dialOptions, loginOf } from '../../../runtime/index.ts';
import type { BridgeAttempt } from './attempt.ts';
import type { Peer, Remote } from './ends.ts';

export const CONNECT_MS = 10_000;
export const HEARTBEAT_MS = 10_000;
/** How long a close may take before the socket is destroyed. It lets the last acknowledgements arrive. */
const CLOSE_MS = 1000;
/** A connection is dead after this many half heartbeats without a byte. */
const SILENT_TICKS = 4;

/** Returns a socket that is still connecting. An error or silence fails the attempt, whose end destroys the socket. */
export function dial({ url, ca }: Remote, attempt: BridgeAttempt): Socket {
  const { isSecure, host, port } = loginOf(url);
  const dialling = new AbortController();
  const where = { host, port, ...dialOptions(port, dialling.signal) };
  const socket = isSecure
    ? connectSecurely({ ...where, servername: isIP(host) ? '' : host, ...(ca && { ca }) })
    : connect(where);
  socket.setNoDelay();
  socket.on('error', (error) => attempt.fail(error));
  socket.on('close', () => attempt.fail(new Error('the connection was lost')));
  let heardBytes = 0;
  let silentTicks = 0;
  const watch = setInterval(() => {
    silentTicks = socket.bytesRead > heardBytes || socket.isPaused() ? 0 : silentTicks + 1;
    heardBytes = socket.bytesRead;
    if (socket.connecting && (silentTicks * HEARTBEAT_MS) / 2 >= CONNECT_MS)
      attempt.fail(new Error(`${host} didn't answer on port ${port}`));
    else if (silentTicks >= SILENT_TICKS) attempt.fail(new Error('the other broker has fallen silent'));
  }, HEARTBEAT_MS / 2);
  attempt.onEnd(() => {
    clearInterval(watch);
    dialling.abort();
    // It is destroyed with an error, because rhea stops its timers only on an error or when the peer closes.
    setTimeout(() => socket.destroy(new Error("the close wasn't answered")), CLOSE_MS).unref();
  });
  return socket;
}

export function peerOf(socket: Socket, property: (name: string) => string | undefined): Peer {
  return {
    product: property('product') ?? '',
    version: property('version') ?? '',
    federationId: property('federation_id') ?? '',
    clusterName: property('cluster_name') ?? '',
    address: `${socket.remoteAddress} ${socket.remotePort}`,
  };
}
