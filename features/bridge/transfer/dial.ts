/** The socket to the other broker, for both protocols. */
import { connect, isIP, type Socket } from 'node:net';
import { connect as connectSecurely } from 'node:tls';
import { dialOptions, loginOf } from '../../../runtime/index.ts';
import type { Attempt } from './attempt.ts';
import type { Peer, Remote } from './ends.ts';

export const CONNECT_MS = 10_000;
export const HEARTBEAT_MS = 10_000;
/** A close that is answered in this time lets the last acknowledgements arrive. */
const CLOSE_MS = 1000;
/** A connection is dead after so many half heartbeats without a byte. */
const SILENT_TICKS = 4;

/** The socket is still connecting. Its errors and its silence fail the attempt, and it is destroyed after the attempt. */
export function dial({ url, ca }: Remote, attempt: Attempt): Socket {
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
    // With an error, because rhea stops its timers only on that or on the peer's end.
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
