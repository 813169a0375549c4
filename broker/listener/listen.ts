import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { messageOf, SetupError } from '../../runtime/index.ts';
import { Reception, type ReceptionOptions } from './reception.ts';

export interface ListenOptions extends ReceptionOptions {
  readonly host: string;
  /** 0: any free port. */
  readonly port: number;
}

export interface ClientListener {
  readonly port: number;
  /** Stops listening, tells each client that the broker is shutting down, and waits a bounded time for them. */
  close(): Promise<void>;
}

/** Finds dead clients among those that turned heartbeats off. */
const KEEP_ALIVE_MS = 60_000;
/** Room for a site's clients all reconnecting at once. */
const ACCEPT_BACKLOG = 4096;

export async function listenForClients(options: ListenOptions): Promise<ClientListener> {
  const { host, port, runtime } = options;
  const reception = new Reception(options);
  const server = createServer(
    { noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS },
    (socket) => reception.accept(socket),
  );
  try {
    await once(server.listen({ host, port, backlog: ACCEPT_BACKLOG }), 'listening');
  } catch (error) {
    throw new SetupError(`Can't listen for AMQP clients on ${host}:${port}: ${explain(error)}`);
  }
  server.on('error', (error) => runtime.log.error({ err: error }, 'could not accept a client'));
  return {
    port: (server.address() as AddressInfo).port,
    close() {
      server.close();
      return reception.close();
    },
  };
}

function explain(error: unknown): string {
  switch ((error as NodeJS.ErrnoException).code) {
    case 'EADDRINUSE':
      return 'the port is in use. Stop the program that has it, or choose another port with --amqp.';
    case 'EACCES':
      return 'this user may not use that port. Choose one above 1023 with --amqp.';
    case 'EADDRNOTAVAIL':
    case 'ENOTFOUND':
      return 'that is not an address of this machine. Give one that is with --amqp.';
    default:
      return `${messageOf(error)}. Check --amqp.`;
  }
}
