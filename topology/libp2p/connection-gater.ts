import type { ConnectionGater, MultiaddrConnection } from '@libp2p/interface';
import { type Clock, PendingConnections } from '../../runtime/index.ts';

/**
 * Bounds the sockets that have yet to get through Noise. libp2p's own bound turns the newcomer away, so that a few
 * hundred sockets that say nothing would keep every member out.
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
