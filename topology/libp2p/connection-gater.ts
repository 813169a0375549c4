import type { ConnectionGater, MultiaddrConnection } from '@libp2p/interface';
import { type Clock, PendingConnections } from '../../runtime/index.ts';

/**
 * Bounds the sockets that haven't finished their handshakes, by evicting the oldest. libp2p's own bound refuses the
 * newest, so a few hundred silent sockets would keep every member out.
 */
export function connectionGater(clock: Clock, mostSockets: number): ConnectionGater {
  const waiting = new PendingConnections<MultiaddrConnection>(clock);
  return {
    denyInboundConnection(socket) {
      if (waiting.size >= mostSockets) waiting.takeOldest()?.abort(new Error('its place was needed'));
      if (waiting.size >= mostSockets) return true;
      waiting.enter(socket);
      socket.addEventListener('close', () => waiting.leave(socket));
      return false;
    },
    denyInboundUpgradedConnection(_peer, socket) {
      waiting.leave(socket);
      return false;
    },
  };
}
