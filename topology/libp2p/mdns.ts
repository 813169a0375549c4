/**
 * Finds the brokers of each local network by multicast DNS, in the records of libp2p's mDNS discovery. Every interface
 * has a socket of its own, because a socket that names none sends by the default route, and so nowhere without one.
 */
import { createHash } from 'node:crypto';
import { isIP } from 'node:net';
import multicastDns, { type MulticastDNS, type QueryPacket, type ResponsePacket } from 'multicast-dns';
import { messageOf, type Runtime, Throttle, type Timer } from '../../runtime/index.ts';
import { type Address, formatAddress, isOnNetwork } from '../address.ts';
import type { BrokerId } from '../mesh.ts';
import type { Discovery } from '../transport.ts';

const SERVICE = '_oigy._udp.local';
/** The pauses between an interface's first queries. Later ones follow `MdnsOptions.pausesMs`. */
const FIRST_PAUSES_MS = [1000, 4000, 16_000];
/** RFC 6762 has a record announced twice, a second apart. */
const ANNOUNCEMENTS = 2;
/** How often the pauses are worked out again. */
const REVIEW_MS = 3000;
/** An answer that comes within this time of a query is taken for an answer to it. */
const ANSWER_WAIT_MS = 2000;
/** RFC 6762 allows a record to be multicast once a second. */
const ANSWER_PACE = { burst: 1, intervalMs: 1000 };
const TTL_SECONDS = 120;
/** So many fit one Ethernet frame. */
const MAX_ANSWERS = 6;
const MAX_KNOWN_ANSWERS = 16;
/** Each socket takes a file descriptor, and a host of containers may have hundreds of interfaces. */
const MAX_SOCKETS = 16;
const RECORD = /^dnsaddr=\/ip[46]\/([^/]+)\/tcp\/(\d{1,5})\/p2p\/(\w+)$/;

/** An address at which this broker listens for links, and the interface that has it. */
export interface Attachment extends Address {
  readonly interface: string;
  /** The address with the length of its network's prefix. */
  readonly cidr: string;
}

export interface MdnsOptions {
  readonly runtime: Runtime;
  readonly id: BrokerId;
  onDiscovery(this: void, discovery: Discovery): void;
  /** The pause between two queries, by interface. */
  pausesMs(attachments: readonly Attachment[]): ReadonlyMap<string, number>;
  /** Whether an answer from this broker would be no news. */
  isKnown(id: BrokerId): boolean;
}

function pointerTo(id: BrokerId): { type: 'PTR'; name: string; ttl: number; data: string } {
  const data = `${createHash('sha256').update(id).digest('hex').slice(0, 32)}.${SERVICE}`;
  return { type: 'PTR', name: SERVICE, ttl: TTL_SECONDS, data };
}

/** Whether a packet's source is on an attachment's network. A link-local IPv6 source names its interface. */
function isFrom(source: string, { interface: name, host, cidr }: Attachment): boolean {
  const [address = '', zone] = source.split('%');
  return zone === undefined ? isOnNetwork(address, cidr) : zone === name && isIP(host) === 6;
}

function discoveryIn({ answers, additionals }: ResponsePacket): Discovery | undefined {
  if (!answers.some(({ type, name }) => type === 'PTR' && name === SERVICE)) return undefined;
  const found = [...answers, ...additionals]
    .flatMap((record) => (record.type === 'TXT' ? [record.data].flat() : []))
    .flatMap((text) => {
      const [, host = '', port, id = ''] = RECORD.exec(text.toString()) ?? [];
      return isIP(host) === 0 ? [] : [{ id, address: formatAddress({ host, port: Number(port) }) }];
    });
  return found[0] && { id: found[0].id, addresses: found.map(({ address }) => address) };
}

interface ResponderOwner extends MdnsOptions {
  /** Whether a packet from this source came in on one of the interfaces that are served. */
  serves(source: string): boolean;
}

/** Asks and answers on one interface, in one address family. */
class Responder {
  /** Its socket is of no more use, as when the interface was removed and made again. */
  failed = false;
  readonly interface: string;
  private readonly socket: MulticastDNS;
  private readonly answering: Throttle;
  /** The brokers that have answered here. Queries list those that are still known, so that they keep quiet. */
  private readonly heard = new Set<BrokerId>();
  private askedMs = -Infinity;
  /** Whether this broker has answered since its latest query. */
  private hasAnswered = false;
  private timer: Timer | undefined;

  constructor(
    private readonly owner: ResponderOwner,
    private readonly attachments: readonly Attachment[],
  ) {
    const { host, interface: name } = attachments[0] as Attachment;
    this.interface = name;
    this.answering = new Throttle(owner.runtime.clock, () => this.answer(), ANSWER_PACE);
    this.socket = multicastDns(
      isIP(host) === 4
        ? { bind: '0.0.0.0', interface: host }
        : { type: 'udp6', ip: 'ff02::fb', bind: '::', interface: `::%${name}` },
    );
    // Every socket gets the packets of all interfaces, and must leave those of the others alone.
    const isMine = (source: string): boolean =>
      attachments.some((each) => isFrom(source, each)) || !owner.serves(source);
    this.socket
      .on('error', (error) => this.onSent(error))
      .on('query', (query, { address }) => isMine(address) && this.onQuery(query))
      .on('response', (response, { address }) => isMine(address) && this.onResponse(response));
    this.begin(0);
  }

  askAfter(pauseMs: number): void {
    // Reviews don't come exactly on time, so the nearest one asks.
    if (!this.failed && this.owner.runtime.clock.now() - this.askedMs > pauseMs - REVIEW_MS / 2) this.ask();
  }

  close(): void {
    this.timer?.cancel();
    this.answering.stop();
    this.socket.destroy();
  }

  private begin(step: number): void {
    this.ask();
    if (step < ANNOUNCEMENTS) this.answering.request();
    const pauseMs = FIRST_PAUSES_MS[step];
    if (pauseMs !== undefined)
      this.timer = this.owner.runtime.clock.after(pauseMs, () => this.begin(step + 1));
  }

  private ask(): void {
    const { owner, heard } = this;
    this.askedMs = owner.runtime.clock.now();
    this.hasAnswered = false;
    for (const id of heard) if (!owner.isKnown(id)) heard.delete(id);
    // The broker lists itself too, since it hears its own query.
    const answers = [owner.id, ...heard].map(pointerTo);
    this.socket.query({ questions: [{ name: SERVICE, type: 'PTR' }], answers }, (error) =>
      this.onSent(error),
    );
  }

  private onQuery({ questions, answers }: QueryPacket): void {
    if (!questions.some((question) => question.name === SERVICE)) return;
    const { data } = pointerTo(this.owner.id);
    if (!answers.some((known) => known.type === 'PTR' && known.data === data)) this.answering.request();
  }

  private onResponse(response: ResponsePacket): void {
    const { owner, heard } = this;
    const discovery = discoveryIn(response);
    if (discovery === undefined || discovery.id === owner.id) return;
    if (heard.size < MAX_KNOWN_ANSWERS - 1) heard.add(discovery.id);
    // A firewall may let only the other broker dial, so it is told of this one in return.
    const wasAsked = owner.runtime.clock.now() - this.askedMs < ANSWER_WAIT_MS;
    if (wasAsked && !this.hasAnswered && !owner.isKnown(discovery.id)) this.answering.request();
    owner.onDiscovery(discovery);
  }

  private answer(): void {
    const { id } = this.owner;
    const pointer = pointerTo(id);
    const addresses = this.attachments.slice(0, MAX_ANSWERS).map(({ host, port }) => ({
      type: 'TXT' as const,
      name: pointer.data,
      ttl: TTL_SECONDS,
      data: `dnsaddr=/ip${isIP(host)}/${host}/tcp/${port}/p2p/${id}`,
    }));
    this.hasAnswered = true;
    this.socket.respond([pointer, ...addresses], (error) => this.onSent(error));
  }

  private onSent(error: Error | null): void {
    if (!error) return;
    this.failed = true;
    this.owner.runtime.log.debug({ ...this.attachments[0], cause: messageOf(error) }, 'mDNS failed');
  }
}

/** Keeps one responder for each network interface and address family, and has each ask as often as is needed there. */
export class Mdns {
  /** By the JSON of their attachments. */
  private readonly responders = new Map<string, Responder>();
  private readonly owner: ResponderOwner;
  private attachments: readonly Attachment[] = [];
  private timer: Timer;

  constructor(options: MdnsOptions) {
    this.owner = {
      ...options,
      serves: (source) => this.attachments.some((each) => isFrom(source, each)),
    };
    this.timer = options.runtime.clock.after(REVIEW_MS, () => this.review());
  }

  /** Replaces the interfaces that are served. Each is told only the addresses that it has itself. */
  serve(attachments: readonly Attachment[]): void {
    const networkOf = (each: Attachment): string => `${each.interface} ${isIP(each.host)}`;
    const groups = attachments.map((one) => attachments.filter((each) => networkOf(each) === networkOf(one)));
    const distinct = new Map(groups.map((group) => [JSON.stringify(group), group]));
    const wanted = new Map([...distinct].slice(0, MAX_SOCKETS));
    this.attachments = [...wanted.values()].flat();
    for (const [key, responder] of this.responders) {
      if (wanted.has(key) && !responder.failed) continue;
      responder.close();
      this.responders.delete(key);
    }
    for (const [key, group] of wanted)
      if (!this.responders.has(key)) this.responders.set(key, new Responder(this.owner, group));
  }

  stop(): void {
    this.timer.cancel();
    this.serve([]);
  }

  private review(): void {
    this.timer = this.owner.runtime.clock.after(REVIEW_MS, () => this.review());
    const pausesMs = this.owner.pausesMs(this.attachments);
    for (const responder of this.responders.values())
      responder.askAfter(pausesMs.get(responder.interface) ?? Infinity);
    this.serve(this.attachments);
  }
}
