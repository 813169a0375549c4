import { describe, expect, test } from 'vitest';
import { Passwords } from '../../../broker/core/access/passwords.ts';
import { nameTest } from '../../../broker/core/access/pattern.ts';
import { Congestion } from '../../../broker/core/publish/congestion.ts';
import { Consumer } from '../../../broker/core/consume/consumer.ts';
import { Floods } from '../../../broker/core/publish/floods.ts';
import { queueSettings } from '../../../broker/core/index.ts';
import { retentionIn } from '../../../features/retention/settings.ts';
import { Misses } from '../../../broker/core/routing/misses.ts';
import { encodeTable } from '../../../broker/codec/amqp091/index.ts';
import { seededRandom } from '../../../runtime/index.ts';

const field = (value) =>
  typeof value === 'string' ? { type: 'S', value: Buffer.from(value) } : { type: 'I', value };
const tableOf = (values) => new Map(Object.entries(values).map(([name, value]) => [name, field(value)]));
const settingsOf = (definition, values) =>
  queueSettings({ name: 'q', ...definition, arguments: encodeTable(tableOf(values)) });

test.each([
  [{ durable: true }, {}, [2, 1, 1, false]],
  [{ durable: false }, {}, [1, 1, 1, false]],
  [{ durable: false }, { 'x-copies': 7, 'x-min-copies': 4, 'x-partition-policy': 'pause' }, [7, 4, 4, true]],
  [
    { owner: { broker: 'a', boot: 1, connection: 1 } },
    { 'x-copies': 3, 'x-min-copies': 2 },
    [1, 1, 1, false],
  ],
  [{ durable: true }, { 'x-queue-type': 'quorum' }, [3, 2, 1, true]],
  [
    { durable: true },
    { 'x-queue-type': 'quorum', 'x-copies': 1, 'x-partition-policy': 'continue' },
    [1, 1, 1, false],
  ],
])(
  'the settings of a queue %j with %j',
  (definition, values, [copies, minCopies, minCopiesAlone, pauseInMinority]) => {
    expect(settingsOf(definition, values)).toMatchObject({
      copies,
      minCopies,
      minCopiesAlone,
      pauseInMinority,
    });
  },
);

test.each([
  ['x-max-priority', 2 ** 25],
  ['x-max-priority', -2],
  ['x-copies', 0],
  ['x-copies', 2 ** 30],
  ['x-max-length', -1],
  ['x-message-ttl', -1],
  ['x-expires', 0],
  ['x-overflow', 'drop-tail'],
])('a queue in the catalog with %s = %s goes without it, and keeps its other arguments', (name, value) => {
  const others = { 'x-max-length-bytes': 9 };
  expect(settingsOf({ durable: true }, { ...others, [name]: value })).toEqual({
    ...settingsOf({ durable: true }, {}),
    maxBytes: 9,
  });
});

test('an exchange in the catalog goes without a limit on retention that is out of range', () => {
  expect(retentionIn(tableOf({ 'x-retain': -1 }))).toBeUndefined();
  expect(retentionIn(tableOf({ 'x-retain': 3, 'x-retain-ms': 0, 'x-retain-bytes': -1 }))).toEqual({
    perKey: 3,
    maxAgeMs: Infinity,
    maxBytes: Infinity,
  });
});

describe('misses', () => {
  function setUp() {
    const state = { nowMs: 0, flushes: 0 };
    const misses = new Misses({ now: () => state.nowMs }, { flush: async () => state.flushes++ });
    return { state, ask: (...names) => misses.ask('queue', '/', names) };
  }

  test('a name is asked about once a second', async () => {
    const { state, ask } = setUp();
    for (; state.nowMs < 3000; state.nowMs += 10) await ask('gone');
    expect(state.flushes).toBe(3);
  });

  test('a stream of new names stops the asking, but not for server-made ones', async () => {
    const { state, ask } = setUp();
    for (let index = 0; index < 1000; index++) await ask(`key-${index}`);
    expect(state.flushes).toBe(32);
    await ask('other', 'amq.gen-1');
    expect(state.flushes).toBe(33);
  });

  test('a message with more unknown names than are remembered gets its answer', async () => {
    const { ask } = setUp();
    const names = Array.from({ length: 5000 }, (_, index) => `amq.gen-${index}`);
    await expect(ask(...names)).resolves.toBeUndefined();
    expect(ask(...names)).toBeUndefined();
  });
});

test('a publisher resumes when the queues of its own publish have room', () => {
  const congestion = new Congestion({ defer: (run) => run() });
  const [earlier, a, b, later] = [0, 1, 2, 3].map(() => ({
    whenRoom(resume) {
      this.makeRoom = resume;
    },
  }));
  let resumed = 0;
  congestion.add([earlier, a]);
  congestion.add([a, b]);
  congestion.whenRoom(() => resumed++);
  congestion.add([later]);
  a.makeRoom();
  expect(resumed).toBe(0);
  b.makeRoom();
  expect(resumed).toBe(1);
});

test('a stuck queue is asked for room once, and keeps nothing of the clients that have gone', async () => {
  const asks = [];
  const queue = { whenRoom: (resume) => asks.push(resume) };
  const federation = { flooded: ([record]) => record, queue: () => queue };
  const resumed = [];
  const [gone, staying] = ['gone', 'staying'].map((name) => {
    const [floods, congestion] = [new Floods(federation), new Congestion({ defer: (run) => run() })];
    congestion.add([queue]);
    congestion.whenRoom(() => resumed.push(name));
    return { floods, congestion, ebb: floods.wait([{}], 1) };
  });
  expect(asks).toHaveLength(1);
  gone.floods.abandon();
  gone.congestion.close();
  await gone.ebb;
  asks[0]();
  await staying.ebb;
  expect(resumed).toEqual(['staying']);
});

test('a consumer whose queue is deleted as it starts is not listed', async () => {
  const live = new Set();
  const consumer = new Consumer({ kind: 'queue', vhost: '/', name: 'q' }, { cancelled() {} }, live);
  const started = consumer.start({ consume: async () => ({}) }, { exclusive: false, priority: 0 }, false);
  consumer.cancelled();
  await started;
  expect(live.size).toBe(0);
});

describe('permission patterns', () => {
  test.each([
    ['', 'a', false],
    ['^$', 'a', false],
    ['log', 'a.log.b', true],
    ['^log', 'a.log.b', false],
    ['^(amq\\.gen.*|amq\\.default)$', 'amq.default', true],
    ['^(a+)+$', `${'a'.repeat(250)}!`, false],
  ])('%j on %j', (pattern, name, expected) => {
    const matches = nameTest(pattern);
    expect([matches(name), matches(name)]).toEqual([expected, expected]);
  });

  test.each(['(', '^(?!amq', '(a)\\1', 'a'.repeat(1025), '.{1000}'.repeat(3)])('%# is refused', (pattern) => {
    expect(() => nameTest(pattern)).toThrow(/^invalid pattern/);
  });
});

describe('passwords', () => {
  test('equal passwords get different hashes, and only they verify', async () => {
    const passwords = new Passwords(seededRandom(1));
    const [one, two] = [await passwords.hash('secret'), await passwords.hash('secret')];
    expect(one.key).not.toEqual(two.key);
    expect([await passwords.verify('secret', one), await passwords.verify('Secret', one)]).toEqual([
      true,
      false,
    ]);
  });

  test('a thousand logins cost one hash', async () => {
    const passwords = new Passwords(seededRandom(2));
    const { salt, ...rest } = await passwords.hash('secret');
    let hashes = 0;
    const counted = Object.defineProperty(rest, 'salt', { get: () => (hashes++, salt) });
    const results = await Promise.all(Array.from({ length: 999 }, () => passwords.verify('secret', counted)));
    results.push(await passwords.verify('secret', counted));
    expect([results.every(Boolean), hashes]).toEqual([true, 1]);
  });
});
