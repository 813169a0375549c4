import { type AddressInfo, isIP, type Server } from 'node:net';
import { yamux } from '@chainsafe/libp2p-yamux';
import { privateKeyFromProtobuf } from '@libp2p/crypto/keys';
import type { Connection as PeerConnection, Libp2p, PrivateKey, Stream } from '@libp2p/interface';
import { type Multiaddr, multiaddr } from '@multiformats/multiaddr';
import { createLibp2p } from 'libp2p';
import { type Clock, messageOf, SetupError, Signal } from '../../runtime/index.ts';
import { type Address, formatAddress, parseAddress } from '../address.ts';
import { type Connection, type Dial, type Discovery, OwnIdentityError } from '../transport.ts';
import { StreamConnection } from './connection.ts';
import { connectionGater } from './connection-gater.ts';
import { lazyNoise } from './noise.ts';
import type { BoundTransport, Dialling, Libp2pOptions } from './options.ts';
import { tcpTransport } from './tcp.ts';
import { type AddressesInside, socketOf, stopAddressUpdates } from './tuning.ts';
import type { Upgrading, WebSocketListener } from './websocket/index.ts';

const PROTOCOL = '/oigy/link';
/** Both ends assume it. Links keep less than this in flight, so yamux never holds a ping back. */
const STREAM_WINDOW_BYTES = 4 * 1024 * 1024;
/**
 * How long a peer may take over the handshakes up to Noise, and then again to open its stream. Over `wss://` the first
 * is four round trips and 3 KB, which take 11 s at 9.6 kbit/s with a round trip of 2 s.
 */
const SET_UP_STEP_MS = 30_000;
const MAX_COMPLAINTS = 256;

/**
 * The layer below libp2p's dial queue. The queue would join a new dial to one that is still waiting
 * on a lost SYN, and so notice a healed network seconds late.
 */
interface Sockets {
  dial(address: Multiaddr, options: Dialling): Promise<PeerConnection>;
  listen(addresses: Multiaddr[]): Promise<void>;
  getAddrs(): Multiaddr[];
  getListeners(): object[];
}

type Node = Libp2p<{ below: { sockets: Sockets; addresses: AddressesInside } & Upgrading }>;

function toMultiaddr({ host, port }: Address): Multiaddr {
  const family = isIP(host);
  return multiaddr(`/${family === 0 ? 'dns' : `ip${family}`}/${host}/tcp/${port}`);
}

async function readIdentity(identity: Buffer): Promise<PrivateKey> {
  try {
    const key = privateKeyFromProtobuf(identity);
    // A flipped bit in either half would leave a broker that starts, and that no other believes.
    if (await key.publicKey.verify(identity, await key.sign(identity))) return key;
    throw new Error('its halves do not match');
  } catch {
    throw new SetupError("the broker's identity key is damaged: restore it, or remove it to get a new one");
  }
}

async function createNode({ runtime, identity, maxSockets = Infinity }: Libp2pOptions): Promise<Node> {
  const streamOptions = {
    initialStreamWindowSize: STREAM_WINDOW_BYTES,
    maxStreamWindowSize: STREAM_WINDOW_BYTES,
  };
  return createLibp2p({
    privateKey: await readIdentity(identity),
    transports: [tcpTransport(maxSockets)],
    connectionGater: connectionGater(runtime.clock, Math.ceil(maxSockets / 5)),
    connectionEncrypters: [lazyNoise],
    streamMuxers: [yamux({ enableKeepAlive: false, maxInboundStreams: 2, streamOptions })],
    // Links have their own pings.
    connectionMonitor: { enabled: false },
    // The defaults turn away a federation that starts at once, or that comes from behind one NAT.
    connectionManager: {
      inboundConnectionThreshold: 1000,
      maxIncomingPendingConnections: maxSockets,
      maxConnections: 1024,
      connectionCloseTimeout: 500,
      inboundUpgradeTimeout: SET_UP_STEP_MS,
      inboundStreamProtocolNegotiationTimeout: SET_UP_STEP_MS,
    },
    services: {
      below: (components: { transportManager: Sockets; addressManager: object } & Upgrading) => ({
        upgrader: components.upgrader,
        logger: components.logger,
        sockets: components.transportManager,
        addresses: components.addressManager,
      }),
    },
  });
}

/** The `Transport` of real brokers. Each connection has Noise and yamux, and carries one link on one stream. */
export class Libp2pTransport implements BoundTransport {
  readonly id: string;
  readonly accepted = new Signal<Connection>();
  readonly discovered = new Signal<Discovery>();
  private readonly clock: Clock;
  private readonly sockets: Sockets;
  private readonly dials = new Set<AbortController>();
  private readonly webSockets = new Map<WebSocketListener, Address>();
  /** What the log last said of each address whose dials fail for a wrong set-up. */
  private readonly complaints = new Map<string, string>();
  private listening: Promise<unknown> = Promise.resolve();
  private stopped: Promise<void> | undefined;

  static async start(options: Libp2pOptions): Promise<BoundTransport> {
    const node = await createNode(options);
    const transport = new Libp2pTransport(options, node);
    await node.handle(PROTOCOL, (stream, peer) => transport.accept(stream, peer), { maxInboundStreams: 1 });
    node.addEventListener('connection:open', ({ detail }) => transport.expectStream(detail));
    return transport;
  }

  private constructor(
    private readonly options: Libp2pOptions,
    private readonly node: Node,
  ) {
    this.clock = options.runtime.clock;
    this.id = node.peerId.toString();
    this.sockets = node.services.below.sockets;
  }

  get addresses(): readonly string[] {
    const overTcp = this.sockets.getAddrs().flatMap((address) => {
      const [host, port] = address.getComponents();
      if (host?.value === undefined || port?.name !== 'tcp') return [];
      return [formatAddress({ host: host.value, port: Number(port.value) })];
    });
    return [...overTcp, ...Array.from(this.webSockets.values(), formatAddress)];
  }

  dial(address: string, done: (result: Connection | Error) => void, onAnswer?: () => void): Dial {
    const dial = new AbortController();
    this.dials.add(dial);
    const finish = (result: Connection | Error): void =>
      this.clock.defer(() => {
        if (this.dials.delete(dial)) done(result);
        else if (!(result instanceof Error)) result.close();
      });
    const answered = (): void => this.clock.defer(() => this.dials.has(dial) && onAnswer?.());
    this.connect(address, { signal: dial.signal, onAnswer: answered }).then(finish, (error: unknown) => {
      const text = messageOf(error);
      if (error instanceof SetupError && !dial.signal.aborted) this.complain(address, text);
      if (text.includes('dial self')) finish(new OwnIdentityError(text));
      else finish(error instanceof Error ? error : new Error(text));
    });
    return {
      cancel: () => {
        if (this.dials.delete(dial)) dial.abort();
      },
    };
  }

  listen(address: Address): ReturnType<BoundTransport['listen']> {
    if (address.scheme !== undefined) return this.bindWebSocket(address);
    // One at a time, as libp2p doesn't say which of its listeners a call has made.
    const listening = this.listening.then(() => this.bind(address));
    this.listening = listening.catch(() => {});
    return listening;
  }

  peersAt(host: string): string[] {
    return this.node
      .getConnections()
      .filter((connection) => socketOf(connection)?.localAddress?.replace(/^::ffff:/, '') === host)
      .map(({ remotePeer }) => remotePeer.toString());
  }

  stop(): Promise<void> {
    for (const dial of this.dials) dial.abort();
    this.dials.clear();
    for (const listener of this.webSockets.keys()) listener.close();
    this.stopped ??= Promise.resolve(this.node.stop()).then(() => {
      stopAddressUpdates(this.node.services.below.addresses);
      for (const listener of this.webSockets.keys()) listener.stop();
    });
    return this.stopped;
  }

  private async bind(address: Address): ReturnType<BoundTransport['listen']> {
    await this.sockets.listen([toMultiaddr(address)]).catch((error: unknown) => {
      // libp2p keeps only the text of the system's error.
      const [, code] = /\blisten (E[A-Z]+)\b/.exec(messageOf(error)) ?? [];
      throw code === undefined ? error : Object.assign(new Error(code), { code });
    });
    // `getAddrs` has nothing for a listener on :: where no interface has IPv6, so the socket is asked.
    const { server } = this.sockets.getListeners().at(-1) as { server: Server };
    const { port } = server.address() as AddressInfo;
    return { address: { host: address.host, port }, close: () => void server.close() };
  }

  private async bindWebSocket(wanted: Address): ReturnType<BoundTransport['listen']> {
    const { WebSocketListener } = await import('./websocket/index.ts');
    const listener = new WebSocketListener(wanted, this.options, this.node.services.below);
    const address = await listener.listen();
    this.webSockets.set(listener, address);
    return { address, close: () => listener.close() };
  }

  /** Dials are repeated for ever, so each cause is logged once. */
  private complain(address: string, cause: string): void {
    if (this.complaints.get(address) === cause) return;
    if (this.complaints.size >= MAX_COMPLAINTS) this.complaints.clear();
    this.complaints.set(address, cause);
    this.options.runtime.log.warn({ address, cause }, 'no link: a dial failed, and this broker keeps trying');
  }

  /** Closes a connection that opens no stream. Anybody can finish the Noise handshake, but only members may stay. */
  private expectStream(connection: PeerConnection): void {
    const timer = this.clock.after(SET_UP_STEP_MS, () => {
      if (!connection.streams.some((stream) => stream.protocol === PROTOCOL))
        connection.abort(new Error('no link was opened'));
    });
    connection.addEventListener('close', () => timer.cancel());
  }

  private accept(stream: Stream, peer: PeerConnection): void {
    const connection = new StreamConnection(this.clock, peer, stream);
    this.accepted.emit(connection);
    if (!connection.attached) connection.close();
  }

  private async connect(address: string, dialling: Dialling): Promise<Connection> {
    const { signal } = dialling;
    const target = parseAddress(address);
    const connection = await (target.scheme === undefined
      ? this.sockets.dial(toMultiaddr(target), dialling)
      : (await import('./websocket/index.ts')).dialWebSocket(target, this.node.services.below, dialling));
    this.complaints.delete(address);
    try {
      return new StreamConnection(this.clock, connection, await connection.newStream(PROTOCOL, { signal }));
    } catch (error) {
      connection.abort(new Error(messageOf(error)));
      throw error;
    }
  }
}
