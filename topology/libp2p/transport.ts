import { type AddressInfo, isIP, type Server } from 'node:net';
import { noise } from '@chainsafe/libp2p-noise';
import { yamux } from '@chainsafe/libp2p-yamux';
import { privateKeyFromProtobuf } from '@libp2p/crypto/keys';
import type { Connection as PeerConnection, Libp2p, PrivateKey, Stream } from '@libp2p/interface';
import { tcp } from '@libp2p/tcp';
import { type Multiaddr, multiaddr } from '@multiformats/multiaddr';
import { createLibp2p } from 'libp2p';
import { type Clock, dialOptions, messageOf, SetupError, Signal } from '../../runtime/index.ts';
import { type Address, formatAddress, parseAddress } from '../address.ts';
import { type Connection, type Dial, type Discovery, OwnIdentityError } from '../transport.ts';
import { StreamConnection } from './connection.ts';
import { connectionGater } from './connection-gater.ts';
import type { BoundTransport, Libp2pOptions } from './options.ts';
import { type AddressesInside, socketOf, stopAddressUpdates } from './tuning.ts';

const PROTOCOL = '/oigy/link';
/** Both ends assume it. Links keep less than this in flight, so yamux never holds a ping back. */
const STREAM_WINDOW_BYTES = 4 * 1024 * 1024;
/** A listener on :: takes IPv4 too, like the ports for clients. libp2p passes this on to Node without declaring it. */
const DUAL_STACK: object = { ipv6Only: false };
/** How long a peer that has connected may take to open its stream. */
const STREAM_WAIT_MS = 10_000;

/**
 * The layer below libp2p's dial queue. The queue would join a new dial to one that is still waiting
 * on a lost SYN, and so notice a healed network seconds late.
 */
interface Sockets {
  dial(
    address: Multiaddr,
    options: { signal: AbortSignal } & ReturnType<typeof dialOptions>,
  ): Promise<PeerConnection>;
  listen(addresses: Multiaddr[]): Promise<void>;
  getAddrs(): Multiaddr[];
  getListeners(): object[];
}

type Node = Libp2p<{ below: { sockets: Sockets; addresses: AddressesInside } }>;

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
    transports: [tcp({ maxConnections: maxSockets, listenOpts: DUAL_STACK })],
    connectionGater: connectionGater(runtime.clock, Math.ceil(maxSockets / 5)),
    connectionEncrypters: [noise()],
    streamMuxers: [yamux({ enableKeepAlive: false, maxInboundStreams: 2, streamOptions })],
    // Links have their own pings.
    connectionMonitor: { enabled: false },
    // The defaults turn away a federation that starts at once, or that comes from behind one NAT.
    connectionManager: {
      inboundConnectionThreshold: 1000,
      maxIncomingPendingConnections: maxSockets,
      maxConnections: 1024,
      connectionCloseTimeout: 500,
    },
    services: {
      below: (components: { transportManager: Sockets; addressManager: object }) => ({
        sockets: components.transportManager,
        addresses: components.addressManager,
      }),
    },
  });
}

/** The `Transport` of real brokers. Each connection is TCP with Noise and yamux, and carries one link on one stream. */
export class Libp2pTransport implements BoundTransport {
  readonly id: string;
  readonly accepted = new Signal<Connection>();
  readonly discovered = new Signal<Discovery>();
  private readonly sockets: Sockets;
  private readonly dials = new Set<AbortController>();
  private listening: Promise<unknown> = Promise.resolve();
  private stopped: Promise<void> | undefined;

  static async start(options: Libp2pOptions): Promise<BoundTransport> {
    const node = await createNode(options);
    const transport = new Libp2pTransport(options.runtime.clock, node);
    await node.handle(PROTOCOL, (stream, peer) => transport.accept(stream, peer), { maxInboundStreams: 1 });
    node.addEventListener('connection:open', ({ detail }) => transport.expectStream(detail));
    return transport;
  }

  private constructor(
    private readonly clock: Clock,
    private readonly node: Node,
  ) {
    this.id = node.peerId.toString();
    this.sockets = node.services.below.sockets;
  }

  get addresses(): readonly string[] {
    return this.sockets.getAddrs().flatMap((address) => {
      const [host, port] = address.getComponents();
      if (host?.value === undefined || port?.name !== 'tcp') return [];
      return [formatAddress({ host: host.value, port: Number(port.value) })];
    });
  }

  dial(address: string, done: (result: Connection | Error) => void): Dial {
    const dial = new AbortController();
    this.dials.add(dial);
    const finish = (result: Connection | Error): void =>
      this.clock.defer(() => {
        if (this.dials.delete(dial)) done(result);
        else if (!(result instanceof Error)) result.close();
      });
    this.connect(address, dial.signal).then(finish, (error: unknown) => {
      const text = messageOf(error);
      finish(text.includes('dial self') ? new OwnIdentityError(text) : new Error(text));
    });
    return {
      cancel: () => {
        if (this.dials.delete(dial)) dial.abort();
      },
    };
  }

  listen(address: Address): ReturnType<BoundTransport['listen']> {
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
    this.stopped ??= Promise.resolve(this.node.stop()).then(() =>
      stopAddressUpdates(this.node.services.below.addresses),
    );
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

  /** Closes a connection that opens no stream. Anybody can finish the Noise handshake, but only members may stay. */
  private expectStream(connection: PeerConnection): void {
    const timer = this.clock.after(STREAM_WAIT_MS, () => {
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

  private async connect(address: string, signal: AbortSignal): Promise<Connection> {
    const target = parseAddress(address);
    const options = { signal, ...dialOptions(target.port, signal) };
    const connection = await this.sockets.dial(toMultiaddr(target), options);
    try {
      return new StreamConnection(this.clock, connection, await connection.newStream(PROTOCOL, { signal }));
    } catch (error) {
      connection.abort(new Error(messageOf(error)));
      throw error;
    }
  }
}
