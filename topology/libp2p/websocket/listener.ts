import { once } from 'node:events';
import { createServer as createHttpServer, type IncomingMessage } from 'node:http';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { createSecureContext, type SecureContext, type SecureContextOptions, TLSSocket } from 'node:tls';
import { WebSocketServer } from 'ws';
import type { Address } from '../../address.ts';
import type { Libp2pOptions } from '../options.ts';
import { beneathTls, FRAMING, SUBPROTOCOL, type Upgrading, WebSocketConnection } from './connection.ts';

const EXPLANATION = 'This port takes links from oigy brokers, over WebSockets.\n';
const REFUSAL = [
  'HTTP/1.1 426 Upgrade Required',
  'Upgrade: websocket',
  'Connection: close',
  `Content-Length: ${EXPLANATION.length}`,
  '',
  EXPLANATION,
].join('\r\n');

function asksForLink({ headers }: IncomingMessage): boolean {
  return headers['sec-websocket-protocol']?.split(/\s*,\s*/).includes(SUBPROTOCOL) ?? false;
}

/**
 * One `ws://` or `wss://` port. It takes any path, since a reverse proxy may keep or change it. A socket goes to libp2p
 * as soon as it is accepted, so the bounds on the number and the time of handshakes cover TLS and HTTP too.
 */
export class WebSocketListener {
  private readonly server: Server;
  private readonly http = createHttpServer();
  /** By the stream that HTTP is read from. */
  private readonly connections = new Map<Duplex, WebSocketConnection>();
  private readonly contexts = new WeakMap<SecureContextOptions, SecureContext>();

  constructor(
    private readonly address: Address,
    private readonly options: Libp2pOptions,
    private readonly upgrading: Upgrading,
  ) {
    this.server = createServer({ noDelay: true }, (socket) => this.accept(socket));
    this.server.maxConnections = options.maxSockets ?? Infinity;
    const handleProtocols = (): string => SUBPROTOCOL;
    const webSockets = new WebSocketServer({
      ...FRAMING,
      noServer: true,
      clientTracking: false,
      handleProtocols,
    });
    const refuse = ({ socket }: IncomingMessage): void => {
      if (!socket.writableEnded) socket.end(REFUSAL, () => socket.destroy());
    };
    this.http.on('request', refuse).on('upgrade', (request, carrier, head) => {
      if (!asksForLink(request)) return refuse(request);
      webSockets.handleUpgrade(request, carrier, head, (webSocket) =>
        this.connections.get(carrier)?.open(webSocket, carrier),
      );
    });
  }

  /** Resolves with the address, which has the real port in place of a 0. */
  async listen(): Promise<Address> {
    const { address, server } = this;
    await once(server.listen(address.port, address.host), 'listening');
    server.on('error', (error) => this.options.runtime.log.error({ error }, 'could not accept a link'));
    return { ...address, port: (server.address() as AddressInfo).port };
  }

  /** Stops listening, and leaves the connections open. */
  close(): void {
    this.server.close();
  }

  stop(): void {
    this.close();
    for (const { socket } of this.connections.values()) socket.destroy();
  }

  private accept(socket: Socket): void {
    const carrier = this.address.scheme === 'wss' ? this.secured(socket) : socket;
    if (carrier === undefined) return void socket.destroy();
    const connection = new WebSocketConnection(socket, 'inbound', this.upgrading.logger);
    const closed = new AbortController();
    this.connections.set(carrier, connection);
    socket.on('close', () => {
      this.connections.delete(carrier);
      closed.abort();
    });
    this.http.emit('connection', carrier);
    this.upgrading.upgrader
      .upgradeInbound(connection, { signal: closed.signal })
      .catch((error: Error) => connection.abort(error));
  }

  /** Undefined while the broker starts, and has no certificate yet. */
  private secured(socket: Socket): TLSSocket | undefined {
    const credentials = this.options.certificate?.();
    if (credentials === undefined) return undefined;
    const secureContext = this.contexts.get(credentials) ?? createSecureContext(credentials);
    this.contexts.set(credentials, secureContext);
    const secure = new TLSSocket(beneathTls(socket), { isServer: true, secureContext });
    secure.disableRenegotiation();
    // Without a TLS server, Node reports a failed handshake only by its inner event.
    return secure.on('error', () => socket.destroy()).on('_tlsError', () => socket.destroy());
  }
}
