/** libp2p's TCP transport, with this program's way to connect and with fewer packets. */
import type { Transport, Upgrader } from '@libp2p/interface';
import { type TCPComponents, tcp } from '@libp2p/tcp';
import { connectTo } from '../../runtime/index.ts';
import { connectWith, gatherWrites } from './tuning.ts';

/**
 * A listener on :: takes IPv4 too, like the ports for clients. Links have their own pings, so TCP sends none. libp2p
 * passes these on to Node without declaring them all.
 */
const LISTENING: object = { ipv6Only: false, keepAlive: false };

/** The transport uses only these two methods of an upgrader. */
function gathering(upgrader: Upgrader): Upgrader {
  const upgrades: Pick<Upgrader, 'upgradeInbound' | 'upgradeOutbound'> = {
    upgradeInbound: (socket, options) => upgrader.upgradeInbound(gatherWrites(socket), options),
    upgradeOutbound: (socket, options) => upgrader.upgradeOutbound(gatherWrites(socket), options),
  };
  return upgrades as Upgrader;
}

export function tcpTransport(maxSockets: number): (components: TCPComponents) => Transport {
  return (components) => {
    const transport = tcp({ maxConnections: maxSockets, listenOpts: LISTENING })(components);
    const [dial, createListener] = [transport.dial.bind(transport), transport.createListener.bind(transport)];
    connectWith(transport, async (address, { signal, onAnswer }) => {
      const socket = await connectTo(address, signal);
      onAnswer();
      return socket;
    });
    transport.dial = (address, options) =>
      dial(address, { ...options, upgrader: gathering(options.upgrader) });
    transport.createListener = (options) =>
      createListener({ ...options, upgrader: gathering(options.upgrader) });
    return transport;
  };
}
