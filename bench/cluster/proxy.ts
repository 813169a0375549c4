import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import type { LinkShaper } from './link-shaper.ts';

export interface Proxy {
  readonly port: number;
  close(): Promise<void>;
}

export interface Route {
  /** The loopback port to pass connections on to, asked anew for each. */
  readonly port: () => number;
  readonly there: LinkShaper;
  readonly back: LinkShaper;
}

/** Starts a TCP proxy on loopback that shapes each direction. Without a route, it closes every connection at once. */
export async function startProxy(route?: Route): Promise<Proxy> {
  const sockets = new Set<Socket>();
  const track = (socket: Socket): Socket => {
    sockets.add(socket);
    // An error is followed by a close, which the shaper passes on.
    return socket.on('error', () => undefined).on('close', () => sockets.delete(socket));
  };
  const server = createServer({ noDelay: true }, (near) => {
    track(near);
    if (route === undefined || route.port() === 0) {
      near.destroy();
      return;
    }
    const far = track(connect({ host: '127.0.0.1', port: route.port(), noDelay: true }));
    route.there.carry(near, far);
    route.back.carry(far, near);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    async close() {
      for (const socket of sockets) socket.destroy();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
