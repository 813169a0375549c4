/** The values that steps are made of. Times to live are 0 or longer than any run. */
export const LONG_MS = 86_400_000;

const long = (value: number) => ({ type: 'l', value: BigInt(value) });
const VOID = { type: 'V', value: null };

export const KEYS = ['', 'a', 'b', 'a.b', 'a.b.c', 'b.a', 'a..b', 'é'];
export const PATTERNS = [...KEYS, '#', '*', 'a.*', 'a.#', '#.b', '*.*', '#.#', '*.#.c', 'a.#.b', 'a*'];
export const EXCHANGE_TYPES = ['direct', 'fanout', 'topic', 'headers'];
export const BUILT_IN_EXCHANGES = ['amq.direct', 'amq.fanout', 'amq.topic', 'amq.headers', 'amq.match'];

/** For both the headers of messages and the bindings that look at them. */
export const MATCHED_HEADERS = {
  colour: ['red', 'red', 'blue', VOID],
  size: [1, 1, long(1), { type: 'd', value: 1 }, '1', true],
  'x-kind': ['a', 'b'],
};
export const MATCH_MODES = ['all', 'any', 'all', 'any', 'all-with-x', 'any-with-x', 'some', 1];

export const EVERY_FIELD_TYPE = {
  t: [false],
  b: [{ type: 'b', value: -8 }],
  B: [{ type: 'B', value: 200 }],
  s: [{ type: 's', value: -300 }],
  u: [{ type: 'u', value: 60_000 }],
  i: [{ type: 'i', value: 4_000_000_000 }],
  l: [long(-(2 ** 40))],
  f: [{ type: 'f', value: 1.5 }],
  d: [{ type: 'd', value: -0.1 }],
  D: [{ type: 'D', value: { scale: 2, digits: 314 } }],
  x: [{ type: 'x', value: Buffer.from([0, 255]) }],
  T: [{ type: 'T', value: 1_000_000n }],
  A: [[], [1, 'two', [true]]],
  F: [{}, { z: 1, a: { deep: 'er' } }],
  V: [VOID],
};

export const PROPERTIES = {
  contentType: ['text/plain', ''],
  contentEncoding: ['gzip'],
  priority: [0, 3, 255],
  correlationId: ['c-1'],
  replyTo: ['somewhere'],
  expiration: [String(LONG_MS)],
  messageId: ['id-1'],
  timestamp: [1_000_000n],
  type: ['kind'],
  userId: ['guest'],
  appId: ['app'],
  clusterId: ['cluster'],
};

export const BAD_PROPERTIES = [
  ...['soon', '-1', '', '1.5', '315360000001'].map((expiration) => ({ expiration })),
  { userId: 'nobody' },
  { headers: { CC: 'q1' } },
  { headers: { BCC: 7 } },
];

/** Valid and invalid. None makes a message expire, overflow or die within a run. */
export const QUEUE_ARGUMENTS = {
  'x-expires': [LONG_MS, long(LONG_MS), 0, -1, '5', long(2 ** 40)],
  'x-message-ttl': [LONG_MS, long(LONG_MS), LONG_MS + 1, -1, 'long', { type: 'd', value: 1.5 }],
  'x-max-length': [1000, { type: 's', value: 1000 }, 2000, -1, true],
  'x-max-length-bytes': [2 ** 30, -5, VOID],
  'x-overflow': ['drop-head', 'reject-publish', 'reject-publish-dlx', 'spill', 1],
  'x-dead-letter-exchange': ['nowhere', 'elsewhere', 5],
  'x-dead-letter-routing-key': ['dead', 5],
  'x-max-priority': [0, 1, 10, { type: 'B', value: 10 }, 256, -1, '3'],
  'x-single-active-consumer': [true, false, 'yes', 1],
  'x-queue-type': ['classic', 'classic', 'pile', 3],
  'x-queue-mode': ['default', 'lazy', 'eager'],
  'x-queue-version': [2, 3, 'two'],
  'x-delivery-limit': [3, -1, 'few'],
  'x-dead-letter-strategy': ['at-most-once', 'twice'],
  'x-quorum-initial-group-size': [1, 0],
  'x-queue-leader-locator': ['balanced', 'client-local', 'nearest'],
  'x-consumer-timeout': [LONG_MS, 'long'],
  'x-max-age': ['1D'],
  'x-unknown': [1, 2],
};
