/** Computes a contract's *footprint*: what it needs of each link and broker on the path of its messages. */
import { schema } from '../../../runtime/index.ts';
import type { BrokerId, Hop, Mesh } from '../../../topology/index.ts';
import { blockingMs, chunkBytesAt, chunkCost, laneCost } from '../../../topology/index.ts';
import { tagOf } from '../../../broker/federation/index.ts';
import type { Contract } from '../contract/index.ts';
import { capacityOf, describeLink, usableRate } from './supply.ts';

const { float, list, struct, text, uint } = schema;

/** The allowance for a message's properties, exchange name and routing key, on top of its body. */
const ENVELOPE_BYTES = 96;
/** The size of a lane's frame around one message, including a piggybacked receipt. */
const FRAME_BYTES = 64;
/** The size of a receipt: a frame that holds a confirm, a settle or credit. */
const RECEIPT_BYTES = 48;
/** The time allowed for a message in each broker on its path: a turn or two of an event loop with short slices. */
const BROKER_MS = 2;
/** This many bytes cost a broker as much work as one more message. */
const BYTES_PER_MESSAGE = 16_384;
/** Receipts and copies to standbys don't delay a delivery. They may take this long on a link, or four periods. */
const UNHURRIED_MS = 200;
/** Each holder must have disk space for the messages of this much time. */
const BACKLOG_MS = 60_000;

const linkClaim = struct({ from: text, to: text, tag: uint, bytes: uint, deadlineMs: float });
const brokerClaim = struct({ broker: text, messagesPerSecond: float, memoryBytes: uint, diskBytes: uint });
export const footprintCodec = struct({ links: list(linkClaim), brokers: list(brokerClaim) });

/** The bytes on a link in each of the contract's periods, and how soon they must have been sent. */
export type LinkClaim = schema.ValueOf<typeof linkClaim>;
export type BrokerClaim = schema.ValueOf<typeof brokerClaim>;
export type Footprint = schema.ValueOf<typeof footprintCodec>;

export const NO_FOOTPRINT: Footprint = { links: [], brokers: [] };

/** The brokers that a subscription involves. The home must be reachable; other unreachable brokers are ignored. */
interface PathBrokers {
  readonly key: string;
  readonly origins: readonly BrokerId[];
  /** The home comes first. */
  readonly holders: readonly BrokerId[];
  readonly subscriber: BrokerId;
}

export interface PathPlan {
  readonly footprint: Footprint;
  /** Why this path can't keep the deadline even when it carries nothing else. */
  readonly obstacle: string | undefined;
}

/** A publisher is paused once it has this many bytes unconfirmed. */
export function windowBytesOf({ bytes, periodMs }: Contract): number {
  return Math.max(256 * 1024, 4 * bytes, Math.ceil((2000 * bytes) / Math.max(1, periodMs)));
}

/** A hop, and what one period's messages cost on it. */
interface Step extends Hop {
  readonly bytes: number;
  /** The shortest time in which the link is sure to have sent those bytes. */
  readonly leastMs: number;
}

function stepsOf(mesh: Mesh, from: BrokerId, to: BrokerId, laneBytes: number): Step[] {
  const chunkSizes = new Set<number>();
  return (mesh.route(from, to) ?? []).map((hop) => {
    const capacity = capacityOf(mesh, hop);
    if (capacity === undefined) return { ...hop, bytes: chunkCost(laneBytes), leastMs: 0 };
    const own = chunkBytesAt(capacity);
    // Chunks aren't joined again on the way, so each split by an earlier link costs a header on this one too.
    let bytes = laneCost(laneBytes, own);
    for (const size of chunkSizes.add(own))
      if (size !== own) bytes += (Math.ceil(laneBytes / size) - 1) * chunkCost(0);
    return { ...hop, bytes, leastMs: blockingMs(capacity) + (1000 * bytes) / usableRate(capacity) };
  });
}

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

/** Combines the claims that have the same link and tag. The shortest of their deadlines applies. */
function merged(claims: readonly LinkClaim[], combine: (a: number, b: number) => number): LinkClaim[] {
  const byLink = new Map<string, LinkClaim>();
  for (const claim of claims) {
    const name = `${claim.from} ${claim.to} ${claim.tag}`;
    const known = byLink.get(name);
    const bytes = known === undefined ? claim.bytes : combine(known.bytes, claim.bytes);
    const deadlineMs = Math.min(claim.deadlineMs, known?.deadlineMs ?? Infinity);
    byLink.set(name, { ...claim, bytes, deadlineMs });
  }
  return [...byLink.values()];
}

function brokerClaims(contract: Contract, links: readonly LinkClaim[], path: PathBrokers): BrokerClaim[] {
  const { bytes, periodMs } = contract;
  const { origins, holders, subscriber } = path;
  const brokers = new Set([...origins, ...holders, subscriber, ...links.map(({ from }) => from)]);
  return [...brokers].sort().map((broker) => ({
    broker,
    messagesPerSecond: (Math.ceil(bytes / BYTES_PER_MESSAGE) * 1000) / periodMs,
    memoryBytes: windowBytesOf(contract),
    diskBytes: holders.includes(broker) ? Math.ceil(Math.max(1, BACKLOG_MS / periodMs) * bytes) : 0,
  }));
}

/**
 * Splits the end-to-end deadline into one for each link. What remains after the links' delays and the brokers' work is
 * divided in proportion to each link's minimum. If each link keeps its deadline, the whole is kept.
 */
export function planPath(mesh: Mesh, contract: Contract, given: PathBrokers): PathPlan {
  const origins = given.origins.filter((id) => mesh.reachable(id));
  const holders = given.holders.filter((id) => mesh.reachable(id));
  const { key, subscriber } = given;
  const home = holders[0] as BrokerId;
  const laneBytes = contract.bytes + ENVELOPE_BYTES + FRAME_BYTES;
  const delivery = stepsOf(mesh, home, subscriber, laneBytes);
  const ingress = origins.map((origin) => stepsOf(mesh, origin, home, laneBytes));

  let stretch = Infinity;
  let obstacle: string | undefined;
  for (const way of [[], ...ingress].map((steps) => [...steps, ...delivery])) {
    const fixedMs = BROKER_MS + sum(way.map(({ rttMs }) => rttMs / 2 + BROKER_MS));
    const leastMs = sum(way.map((step) => step.leastMs));
    if (leastMs > 0) stretch = Math.min(stretch, (contract.deadlineMs - fixedMs) / leastMs);
    if (fixedMs + leastMs <= contract.deadlineMs) continue;
    const slowest = way.toSorted((a, b) => b.rttMs / 2 + b.leastMs - a.rttMs / 2 - a.leastMs)[0];
    const where = slowest === undefined ? '' : `, most of it on ${describeLink(mesh, slowest)}`;
    obstacle = `a deadline of ${contract.deadlineMs} ms was asked, and the path needs ${Math.ceil(fixedMs + leastMs)} ms${where}`;
  }

  const unhurriedMs = Math.max(UNHURRIED_MS, 4 * contract.periodMs);
  const [way, copy] = [tagOf(key, 'way'), tagOf(key, 'copy')];
  const hurried = ({ from, to, bytes, leastMs }: Step): LinkClaim => {
    const deadlineMs = leastMs === 0 ? contract.deadlineMs : leastMs * Math.max(1, stretch);
    return { from, to, tag: way, bytes, deadlineMs };
  };
  const receipts = (from: BrokerId, to: BrokerId, tag: number, count: number): LinkClaim[] =>
    (mesh.route(from, to) ?? []).map((hop) => {
      const bytes = count * chunkCost(RECEIPT_BYTES);
      return { from: hop.from, to: hop.to, tag, bytes, deadlineMs: unhurriedMs };
    });
  const copies = (standby: BrokerId): LinkClaim[] => [
    ...stepsOf(mesh, home, standby, laneBytes).map(({ from, to, bytes, leastMs }) => {
      return { from, to, tag: copy, bytes, deadlineMs: Math.max(unhurriedMs, 2 * leastMs) };
    }),
    ...receipts(home, standby, copy, 2),
    ...receipts(standby, home, copy, 2),
  ];
  // The contract's bytes cover all publishers together, so a link that several origins share counts them once.
  const published = [...ingress.flat().map(hurried), ...origins.flatMap((id) => receipts(home, id, way, 1))];
  const delivered = [...delivery.map(hurried), ...receipts(subscriber, home, way, 2)];
  const claims = [...merged(published, Math.max), ...delivered, ...holders.slice(1).flatMap(copies)];
  const links = merged(claims, (a, b) => a + b);

  const unknown = links.find((link) => capacityOf(mesh, link) === undefined);
  if (unknown !== undefined)
    obstacle = `the capacity of ${describeLink(mesh, unknown)} is unknown: set --link-capacity on one of the two`;
  const brokers = brokerClaims(contract, links, { key, origins, holders, subscriber });
  return { footprint: { links, brokers }, obstacle };
}
