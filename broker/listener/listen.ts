import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import { type Log, messageOf, SetupError } from '../../runtime/index.ts';
import type { Mesh } from '../../topology/index.ts';
import type { Caller } from '../core/index.ts';
import { callerOf, unmapped } from './caller.ts';
import type { Certificates } from './certificates.ts';
import { failoverServers } from './failover.ts';
import { type Arrival, type OpenConnection, Reception, type ReceptionOptions } from './reception.ts';

interface OpenPort {
  readonly address: { readonly port: number };
  close(): void;
}

interface Port {
  readonly host: string;
  /** 0: any free port. */
  readonly port: number;
  /** Listens there already. Its socket is taken over, so that the port is never free. */
  readonly holder?: Server | undefined;
  listen?(accept: (socket: Socket) => void): Promise<OpenPort>;
}

export interface ListenOptions extends ReceptionOptions, Port {
  /** A second port, for TLS. */
  readonly tls?: (Port & { readonly certificates: Certificates }) | undefined;
  /** Whose members AMQP 1.0 clients are told to fail over to. */
  readonly mesh?: Mesh;
}

export interface ClientListener {
  readonly port: number;
  /** Takes over an HTTP request to upgrade. `head` is what came after the request. */
  acceptWebSocket(request: IncomingMessage, head: Buffer, caller: Caller): Promise<void>;
  /** Those that have logged in and aren't closing. */
  connections(): OpenConnection[];
  /** Stops listening, tells each client that the broker is shutting down, and waits a bounded time for them. */
  close(): Promise<void>;
}

/** Finds dead clients among those that turned heartbeats off. */
const KEEP_ALIVE_MS = 60_000;
/** Room for a site's clients all reconnecting at once. */
const ACCEPT_BACKLOG = 4096;

export async function listenForClients(options: ListenOptions): Promise<ClientListener> {
  const { runtime, tls, mesh } = options;
  const reception = new Reception(options);
  const plain = await open('--amqp', options, runtime.log, (socket) =>
    reception.accept(socket, arrivalOf(socket, callerOf(socket), mesh)),
  );
  const servers = [plain];
  const close = (): Promise<void> => {
    for (const server of servers) server.close();
    return reception.close();
  };
  try {
    if (tls !== undefined) {
      const secure = tls.certificates.secure({ asksForCertificate: true }, (socket, certifiedName) =>
        reception.accept(socket, arrivalOf(socket, { ...callerOf(socket), certifiedName }, mesh)),
      );
      servers.push(await open('--amqps', tls, runtime.log, secure));
    }
  } catch (error) {
    await close();
    throw error;
  }
  return {
    port: plain.address.port,
    async acceptWebSocket(request, head, caller) {
      const { upgrade } = await import('./websocket.ts');
      upgrade(request, head, (stream) => reception.accept(stream, { caller, carrier: request.socket }));
    },
    connections: () => reception.connections(),
    close,
  };
}

function arrivalOf(socket: Socket, caller: Caller, mesh: Mesh | undefined): Arrival {
  if (mesh === undefined) return { caller };
  const approach = {
    local: caller.local,
    secure: 'encrypted' in socket,
    arrivedAt: unmapped(socket.localAddress),
  };
  return { caller, failoverServers: (hostname) => failoverServers(mesh, { ...approach, hostname }) };
}

async function open(
  flag: string,
  wanted: Port,
  log: Log,
  accept: (socket: Socket) => void,
): Promise<OpenPort> {
  if (wanted.listen !== undefined) return wanted.listen(accept);
  const { host, port, holder } = wanted;
  const server = createServer(
    { noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS },
    accept,
  );
  try {
    await once(server.listen(holder ?? { host, port }, ACCEPT_BACKLOG), 'listening');
  } catch (error) {
    throw new SetupError(`Can't listen for AMQP clients on ${host}:${port}: ${explain(error, flag)}`);
  }
  server.on('error', (error) => log.error({ err: error }, 'could not accept a client'));
  return { address: server.address() as AddressInfo, close: () => void server.close() };
}

function explain(error: unknown, flag: string): string {
  switch ((error as NodeJS.ErrnoException).code) {
    case 'EADDRINUSE':
      return `the port is in use. Stop the program that has it, or choose another port with ${flag}.`;
    case 'EACCES':
      return `this user may not use that port. Choose one above 1023 with ${flag}.`;
    case 'EADDRNOTAVAIL':
    case 'ENOTFOUND':
      return `that is not an address of this machine. Give one that is with ${flag}.`;
    default:
      return `${messageOf(error)}. Check ${flag}.`;
  }
}
