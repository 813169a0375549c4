import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { Mesh } from '../../../topology/index.ts';
import type { Caller } from '../../core/index.ts';
import { type Arrival, type OpenConnection, Acceptor, type AcceptorOptions } from './acceptor.ts';
import { callerOf, unmapped } from './caller.ts';
import type { Certificates } from './certificates.ts';
import { failoverServers } from './failover.ts';

interface OpenPort {
  readonly address: { readonly port: number };
  close(): void;
}

interface Port {
  /** Opens the port, and calls `accept` with each new socket. */
  listen(accept: (socket: Socket) => void): Promise<OpenPort>;
}

export interface ListenOptions extends AcceptorOptions, Port {
  /** A second port, for TLS. */
  readonly tls?: (Port & { readonly certificates: Certificates }) | undefined;
  /** The federation, whose other members AMQP 1.0 clients are told to fail over to. */
  readonly mesh?: Mesh;
}

export interface ClientListener {
  readonly port: number;
  /** Takes over an HTTP request to upgrade. `head` is what came after the request. */
  acceptWebSocket(request: IncomingMessage, head: Buffer, caller: Caller): Promise<void>;
  /** Lists the connections that have logged in and aren't closing. */
  connections(): OpenConnection[];
  /** Stops listening, tells each client that the broker is shutting down, and waits a bounded time for them. */
  close(): Promise<void>;
}

/** Opens the broker's AMQP ports, and feeds their sockets to one `Acceptor`. It is called once, at the start. */
export async function listenForClients(options: ListenOptions): Promise<ClientListener> {
  const { tls, mesh } = options;
  const acceptor = new Acceptor(options);
  const accept = (socket: Socket, caller = callerOf(socket)): void =>
    acceptor.accept(socket, arrivalOf(socket, caller, mesh));
  const plain = await options.listen((socket) => accept(socket));
  const servers = [plain];
  const close = (): Promise<void> => {
    for (const server of servers) server.close();
    return acceptor.close();
  };
  try {
    if (tls !== undefined) {
      const secure = tls.certificates.secure({ asksForCertificate: true }, (socket, certifiedName) =>
        accept(socket, { ...callerOf(socket), certifiedName }),
      );
      servers.push(await tls.listen(secure));
    }
  } catch (error) {
    await close();
    throw error;
  }
  return {
    port: plain.address.port,
    async acceptWebSocket(request, head, caller) {
      const { upgrade } = await import('./websocket.ts');
      upgrade(request, head, (stream) => acceptor.accept(stream, { caller, carrier: request.socket }));
    },
    connections: () => acceptor.connections(),
    close,
  };
}

function arrivalOf(socket: Socket, caller: Caller, mesh: Mesh | undefined): Arrival {
  if (mesh === undefined) return { caller };
  const arrivedAt = unmapped(socket.localAddress);
  const approach = { local: caller.local, secure: 'encrypted' in socket, arrivedAt };
  return { caller, failoverServers: (hostname) => failoverServers(mesh, { ...approach, hostname }) };
}
