/** The link format. docs/internals/topology.md describes it; fields and variants may only be appended. */
import { schema } from '../runtime/index.ts';

const { bool, bytes, list, oneOf, optional, struct, text, uint, union } = schema;

const refusal = oneOf('duplicate', 'clone');
export type Refusal = schema.ValueOf<typeof refusal>;
const rejection = oneOf('unknown', 'used', 'expired');
export type Rejection = schema.ValueOf<typeof rejection>;

const packedRecord = struct({
  boot: uint,
  sequence: uint,
  base: optional(struct({ boot: optional(uint), age: uint })),
  packed: bytes,
});

/** The frames that two neighbours exchange on a link. */
export const linkFrame = union({
  challenge: { nonce: bytes },
  proof: { macs: bytes },
  hello: { oldestVersion: uint, newestVersion: uint, boot: uint, spare: bool },
  welcome: {},
  refuse: { reason: refusal },
  /**
   * `echoUs` is the `sentUs` of the latest ping heard, or 0, and `heldUs` the time since then. With
   * `hasDeadlines`, the sender asks to be sent little at a time.
   */
  ping: { sentUs: uint, echoUs: uint, heldUs: uint, hasDeadlines: bool },
  mark: {},
  receipt: {},
  digest: { versions: list(struct({ boot: uint, sequence: uint })) },
  record: { boot: uint, sequence: uint, body: bytes },
  synced: {},
  retire: {},
  /** Followed by a `packet`. The path lists boot ids from the sender to the receiver. `tag` is its lane's. */
  routed: { urgency: oneOf('control', 'live', 'bulk'), path: list(uint), tag: uint },
  keys: { ring: bytes },
  /** A join request, sent in place of a challenge by the holder of an invitation. `admit` or `reject` answers it. */
  knock: { mac: bytes },
  admit: { mac: bytes, key: bytes, terms: bytes },
  reject: { reason: rejection },
  /** From version 2 on. Followed by one frame of the link's trunk. */
  trunk: {},
  /** From version 2 on. What the sender knows of the link, sent when that changes. At first all are false. */
  traits: { isThin: bool, isMetered: bool, isSpent: bool, hasShares: bool },
  /**
   * From version 2 on, in place of `receipt`: the bytes of all other frames that have come since the last tally. The
   * last of them came `arrivedMs` after the link's start, and `heldMs` ago.
   */
  tally: { bytes: uint, arrivedMs: uint, heldMs: uint },
  /** From version 2 on. Followed by bytes that serve only to measure the link. Without any, it is a heartbeat. */
  padding: {},
  /** From version 2 on, in place of `digest`: the sender has all that came in `records` frames up to this one. */
  resume: { batch: uint },
  /** From version 2 on, in place of `record` on a far link. `record-batch.ts` says how each is packed. */
  records: { batch: uint, records: list(packedRecord) },
  /** From version 2 on. A far link's round trip has changed, which an end that only answers can't measure. */
  roundTrip: { us: uint },
});
/**
 * Follows a `ping` from version 2 on: how late the sender's timers have lately been, and what follows. That is a
 * ping after the usual interval, heartbeats until then, or, if the receiver is idle too, a ping only after a longer one.
 */
export const pingAppendix = struct({ lagMs: uint, pace: oneOf('usual', 'heartbeats', 'idle') });
export type PingPace = schema.ValueOf<typeof pingAppendix>['pace'];
/** Follows a `hello` whose newest version is 2 or later. */
export const helloAppendix = struct({ subnet: text });
export type LinkFrame = schema.ValueOf<typeof linkFrame>;
export type FrameOf<Type> = Extract<LinkFrame, { type: Type }>;

/** The packets that travel along a route, inside `routed` frames. */
export const packet = union({
  /** Followed by the lane's bytes from `offset` on. `opening` is there until the first `ack`. */
  data: {
    lane: uint,
    opening: optional(struct({ service: uint, lowestOpening: uint })),
    round: uint,
    offset: uint,
    wantsAck: bool,
  },
  /** `gapInRound` says that data of that round came with earlier bytes missing. */
  ack: { lane: uint, offset: uint, gapInRound: optional(uint) },
  close: { lane: uint },
  closed: { lane: uint },
  /** Without a target, the receiver answers. With one, it probes the target and answers with the result. */
  probe: { id: uint, target: optional(text) },
  answer: { id: uint, distance: optional(struct({ hops: uint, us: uint })) },
});
export type Packet = schema.ValueOf<typeof packet>;
export type PacketOf<Type> = Extract<Packet, { type: Type }>;

/** The first part of the record that a broker floods about itself. `linkList` and `appendix` follow it. */
export const standing = struct({
  id: text,
  name: text,
  subnet: text,
  zone: text,
  landmark: bool,
  draining: bool,
  addresses: list(text),
  clientAddress: text,
  capacity: optional(
    struct({
      linkBytesPerSecond: uint,
      peers: list(struct({ name: text, bytesPerSecond: uint })),
      messagesPerSecond: uint,
      memoryBytes: uint,
      diskBytes: uint,
    }),
  ),
  forgotten: bool,
});
export const linkList = list(struct({ boot: uint, rttUs: uint }));
/** Follows the links in a record's body. An older broker writes none, and passes another's on unread. */
export const appendix = struct({
  room: optional(struct({ hasAlarm: bool, spareBytes: uint })),
  secureAddress: optional(text),
});
/** Follows the appendix from version 2 on. `grades` has a number for each of the record's links: see `grade.ts`. */
export const siteAppendix = struct({ version: uint, mobile: bool, calls: list(text), grades: list(uint) });
