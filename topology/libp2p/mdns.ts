/**
 * Finds the brokers of each local network by multicast DNS, in the records of libp2p's mDNS discovery. Every interface
 * has a socket of its own, because a socket that names none sends by the default route, and so nowhere without one.
 */
import { createHash } from 'node:crypto';
import { isIP } from 'node:net';
import multicastDns, { type MulticastDNS, type QueryPacket, type ResponsePacket } from 'multicast-dns';
import { messageOf, type Runtime, Throttle, type Timer } from '../../runtime/index.ts';
import { type Address, formatAddress } from '../address.ts';
import type { BrokerId } from '../mesh.ts';
import type { Discovery } from '../transport.ts';

const SERVICE = '_oigy._udp.local';
const QUERY_MS = 5000;
/** RFC 6762 allows a record to be multicast once a second. */
const ANSWER_PACE = { burst: 1, intervalMs: 1000 };
const TTL_SECONDS = 120;
/** So many fit one Ethernet frame. */
const MAX_ANSWERS = 6;
/** Each socket takes a file descriptor, and a host of containers may have hundreds of interfaces. */
const MAX_SOCKETS = 16;
const RECORD = /^dnsaddr=\/ip[46]\/([^/]+)\/tcp\/(\d{1,5})\/p2p\/(\w+)$/;

/** An address at which this broker listens for links, and the interface that has it. */
export interface Attachment extends Address {
  readonly interface: string;
}

export interface MdnsOptions {
  readonly runtime: Runtime;
  readonly id: BrokerId;
  onDiscovery(this: void, discovery: Discovery): void;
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

/** Asks and answers on one interface, in one address family. */
class Responder {
  /** Its socket is of no more use, as when the interface was removed and made again. */
  failed = false;
  private readonly socket: MulticastDNS;
  private readonly answering: Throttle;

  constructor(
    private readonly options: MdnsOptions,
    private readonly attachments: readonly Attachment[],
  ) {
    const { host, interface: name } = attachments[0] as Attachment;
    this.answering = new Throttle(options.runtime.clock, () => this.answer(), ANSWER_PACE);
    this.socket = multicastDns(
      isIP(host) === 4
        ? { bind: '0.0.0.0', interface: host }
        : { type: 'udp6', ip: 'ff02::fb', bind: '::', interface: `::%${name}` },
    );
    this.socket
      .on('error', (error) => this.onSent(error))
      .on('query', ({ questions }: QueryPacket) => {
        if (questions.some((question) => question.name === SERVICE)) this.answering.request();
      })
      .on('response', (response) => {
        const discovery = discoveryIn(response);
        if (discovery !== undefined && discovery.id !== options.id) options.onDiscovery(discovery);
      });
    this.ask();
  }

  ask(): void {
    this.socket.query([{ name: SERVICE, type: 'PTR' }], (error) => this.onSent(error));
  }

  close(): void {
    this.answering.stop();
    this.socket.destroy();
  }

  private answer(): void {
    const { id } = this.options;
    const name = `${createHash('sha256').update(id).digest('hex').slice(0, 32)}.${SERVICE}`;
    const addresses = this.attachments.slice(0, MAX_ANSWERS).map(({ host, port }) => ({
      type: 'TXT' as const,
      name,
      ttl: TTL_SECONDS,
      data: `dnsaddr=/ip${isIP(host)}/${host}/tcp/${port}/p2p/${id}`,
    }));
    this.socket.respond(
      [{ type: 'PTR', name: SERVICE, ttl: TTL_SECONDS, data: name }, ...addresses],
      (error) => this.onSent(error),
    );
  }

  private onSent(error: Error | null): void {
    if (!error) return;
    this.failed = true;
    this.options.runtime.log.debug({ ...this.attachments[0], cause: messageOf(error) }, 'mDNS failed');
  }
}

/** Keeps one responder for each network interface and address family, and has each query periodically. */
export class Mdns {
  /** By the JSON of their attachments. */
  private readonly responders = new Map<string, Responder>();
  private attachments: readonly Attachment[] = [];
  private timer: Timer;

  constructor(private readonly options: MdnsOptions) {
    this.timer = options.runtime.clock.after(QUERY_MS, () => this.tick());
  }

  /** Replaces the interfaces that are served. Each is told only the addresses that it has itself. */
  serve(attachments: readonly Attachment[]): void {
    this.attachments = attachments;
    const networkOf = (each: Attachment): string => `${each.interface} ${isIP(each.host)}`;
    const groups = attachments.map((one) => attachments.filter((each) => networkOf(each) === networkOf(one)));
    const distinct = new Map(groups.map((group) => [JSON.stringify(group), group]));
    const wanted = new Map([...distinct].slice(0, MAX_SOCKETS));
    for (const [key, responder] of this.responders) {
      if (wanted.has(key) && !responder.failed) continue;
      responder.close();
      this.responders.delete(key);
    }
    for (const [key, group] of wanted)
      if (!this.responders.has(key)) this.responders.set(key, new Responder(this.options, group));
  }

  stop(): void {
    this.timer.cancel();
    this.serve([]);
  }

  private tick(): void {
    this.timer = this.options.runtime.clock.after(QUERY_MS, () => this.tick());
    for (const responder of this.responders.values()) if (!responder.failed) responder.ask();
    this.serve(this.attachments);
  }
}
