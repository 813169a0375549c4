import { once } from 'node:events';
import { isIP, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { connect as connectTls } from 'node:tls';
import type { Connection } from '@libp2p/interface';
import { WebSocket } from 'ws';
import { connectTo, messageOf, SetupError } from '../../../runtime/index.ts';
import { type Address, formatAddress } from '../../address.ts';
import type { Dialling } from '../options.ts';
import { beneathTls, FRAMING, SUBPROTOCOL, type Upgrading, WebSocketConnection } from './connection.ts';
import { proxyFor, tunnel } from './proxy.ts';

/** Newer versions of Node would add a post-quantum key of 1 KB each way, which protects nothing here. */
const CURVES = 'X25519:P-256:P-384';
const NOT_A_LINK_PORT =
  'give the address of a broker\'s "listen" port, or of a reverse proxy that passes WebSockets to it';

/**
 * The certificate isn't checked. Noise and the federation key authenticate the peer and hide the traffic, so TLS only
 * makes the link look like the web. A newcomer has no authority yet, and an inspecting proxy shows its own certificate.
 */
function secured(socket: Socket, host: string): Duplex {
  return connectTls({
    socket: beneathTls(socket),
    servername: isIP(host) === 0 ? host : undefined,
    rejectUnauthorized: false,
    ALPNProtocols: ['http/1.1'],
    ecdhCurve: CURVES,
  });
}

function explain(error: NodeJS.ErrnoException, { scheme, host, port }: Address): string {
  const status = Number(/^Unexpected server response: (\d+)/.exec(error.message)?.[1]);
  if (status >= 502) return `a reverse proxy answers there, but can't reach its broker (HTTP ${status})`;
  if (status > 0)
    return `a web server answers there with HTTP ${status}, and takes no links: ${NOT_A_LINK_PORT}`;
  if (error.message.includes('subprotocol'))
    return `another WebSocket server answers there: ${NOT_A_LINK_PORT}`;
  const plain = formatAddress({ host, port });
  const [expected, other] = scheme === 'wss' ? ['TLS', 'ws'] : ['HTTP', 'wss'];
  const cause = error.code ?? messageOf(error);
  return `that port didn't answer in ${expected} (${cause}): if this lasts, write it as its broker's "listen" does, such as ${plain} or ${other}://${plain}`;
}

async function openOn(connection: WebSocketConnection, target: Address): Promise<void> {
  const { socket } = connection;
  const carrier = target.scheme === 'wss' ? secured(socket, target.host) : socket;
  const createConnection = (): Socket => carrier as Socket;
  const webSocket = new WebSocket(formatAddress(target), SUBPROTOCOL, { ...FRAMING, createConnection });
  webSocket.on('error', () => {}).on('open', () => connection.open(webSocket, carrier));
  await once(webSocket, 'open').catch((error: Error) => {
    throw new SetupError(explain(error, target));
  });
}

/** Rejects with the system's error if it can't connect, and with a `SetupError` if something wrong answers. */
export async function dialWebSocket(
  target: Address,
  { upgrader, logger }: Upgrading,
  { signal, onAnswer }: Dialling,
): Promise<Connection> {
  const proxy = proxyFor(target);
  const socket = await (proxy ? tunnel(proxy, target, signal) : connectTo(target, signal));
  const connection = new WebSocketConnection(socket, 'outbound', logger);
  const cancel = (): void => connection.abort(new Error('the dial was cancelled'));
  signal.addEventListener('abort', cancel);
  try {
    signal.throwIfAborted();
    onAnswer();
    await openOn(connection, target);
    return await upgrader.upgradeOutbound(connection, { signal });
  } catch (error) {
    connection.abort(error as Error);
    throw error;
  } finally {
    signal.removeEventListener('abort', cancel);
  }
}
