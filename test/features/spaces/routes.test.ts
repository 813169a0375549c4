import { beforeAll, expect, test } from 'vitest';
import { apiOf } from '../../support/api.ts';
import { startTestBrokers } from '../../support/brokers.ts';
import { freshName } from '../../support/clients.ts';
import { ANY, INTEGER, over, STRING } from './support.ts';

let a;
let b;

beforeAll(async () => {
  [a, b] = await startTestBrokers(2);
});

/** A new space, through each broker. The first write makes its broker the home. */
function space() {
  const name = freshName();
  return { name, here: over(a, name), there: over(b, name) };
}

test('a write creates the space, and any broker reads, scans, counts and takes', async () => {
  const { name, here, there } = space();
  expect(await there.ok('take', { template: [ANY] })).toEqual({ tuple: null });
  expect(await there.ok('scan')).toEqual({ tuples: [] });
  expect(await there.ok('count')).toEqual({ count: 0 });
  await here.ok('write', { tuple: ['job', 1, { to: ['é', null] }] });
  expect(await there.ok('write', { tuples: [['job', 2, 'x'], ['job', 2.5, 'x'], []] })).toEqual({ count: 3 });
  expect(await apiOf(b).get('spaces')).toContainEqual({
    name,
    vhost: '/',
    tuples: 4,
    node: 'a',
    members: ['a', 'b'],
  });

  const template = ['job', INTEGER, ANY];
  expect(await there.ok('read', { template })).toEqual({ tuple: ['job', 1, { to: ['é', null] }] });
  expect(await there.ok('count', { template })).toEqual({ count: 2 });
  expect(await there.ok('scan', { template: ['job', ANY, 'x'], limit: 1 })).toEqual({
    tuples: [['job', 2, 'x']],
    truncated: true,
  });
  expect(await there.ok('take', { template: ['job', 2, STRING] })).toEqual({ tuple: ['job', 2, 'x'] });
  expect(await here.ok('take', { template: ['job', 2, STRING] })).toEqual({ tuple: null });
  expect(await here.ok('delete', { template: ['job', ANY, ANY] })).toEqual({ count: 2 });
  expect(await there.all()).toEqual([[]]);
});

test('waits end with a match, even in a space that did not exist, or with nothing', async () => {
  const { here, there } = space();
  const waiting = { template: ['late', INTEGER], waitMs: 60_000 };
  const looks = ['read', 'scan', 'count'].map((op) => there.ok(op, waiting));
  const take = there.ok('take', { template: ['later'], waitMs: 60_000 });
  await here.ok('write', { tuple: ['other'] });
  expect(await there.ok('take', { ...waiting, waitMs: 30 })).toEqual({ tuple: null });
  await here.ok('write', { tuples: [['late', 1], ['later']] });
  expect(await Promise.all(looks)).toEqual([{ tuple: ['late', 1] }, { tuples: [['late', 1]] }, { count: 1 }]);
  expect(await take).toEqual({ tuple: ['later'] });
});

test('a waiting take whose client has gone removes nothing', async () => {
  const { here, there } = space();
  await here.ok('write', { tuple: ['first'] });
  const leaving = new AbortController();
  const gone = there.call('take', { template: ['job'], waitMs: 60_000 }, leaving.signal).catch(() => 'left');
  await there.ok('take', { template: ['job'], waitMs: 50 });
  leaving.abort();
  expect(await gone).toBe('left');
  await here.ok('write', { tuple: ['job'] });
  expect(await here.ok('take', { template: ['job'], waitMs: 30_000 })).toEqual({ tuple: ['job'] });
});

test('a requestId makes a change once, through any broker', async () => {
  const { here, there } = space();
  const write = { tuples: [[1], [2], [3]], requestId: 'w' };
  await here.ok('write', write);
  expect(await there.ok('write', write)).toEqual({ count: 3 });
  const take = { template: [INTEGER], requestId: 't' };
  expect(await Promise.all([here.ok('take', take), there.ok('take', take)])).toEqual([
    { tuple: [1] },
    { tuple: [1] },
  ]);
  expect(await there.ok('take', { ...take, waitMs: 5 })).toEqual({ tuple: [1] });
  expect(await there.call('take', { ...take, template: [2] })).toMatchObject({
    status: 409,
    error: 'conflict',
  });

  const waiting = { template: [STRING], requestId: 'twice', waitMs: 60_000 };
  const twins = [here.ok('take', waiting), there.ok('take', waiting)];
  await there.ok('take', { template: [STRING], waitMs: 50 });
  await here.ok('write', { tuples: [['x'], ['y']] });
  expect(await Promise.all(twins)).toEqual([{ tuple: ['x'] }, { tuple: ['x'] }]);
  expect(await here.all()).toEqual([[2], [3], ['y']]);
});

test('updates from two brokers never leave a gap or a second tuple', async () => {
  const { here, there } = space();
  await here.ok('write', { tuple: ['owner', 0] });
  const template = ['owner', INTEGER];
  const updates = Array.from({ length: 20 }, (_, at) =>
    [here, there][at % 2].ok('update', { template, tuple: ['owner', at + 1] }),
  );
  const counts = updates.map(
    async (update) => (await update.then(() => there.ok('count', { template }))).count,
  );
  expect(new Set(await Promise.all(counts))).toEqual(new Set([1]));
  const seen = [...(await Promise.all(updates)).map(({ tuple }) => tuple), ...(await here.all())];
  expect(seen.map(([, owner]) => owner).sort((x, y) => x - y)).toEqual(
    Array.from({ length: 21 }, (_, at) => at),
  );
  expect(await here.ok('update', { template: ['nobody'], tuple: ['somebody'] })).toEqual({ tuple: null });
  expect(await here.ok('count')).toEqual({ count: 1 });
});

test('events tell of writes, takes, updates and expiry, wherever the tuple stands', async () => {
  const { name, here, there } = space();
  const { cursor } = await there.ok('events');
  await here.ok('write', { tuples: [['stays'], ['n', 1]] });
  await here.ok('update', { template: ['n', 1], tuple: ['n', 2] });
  await here.ok('take', { template: ['n', 2] });
  const page = await there.ok('events', { template: ['n', INTEGER], cursor });
  expect(page.missed).toBe(false);
  expect(page.events.map(({ type, tuple }) => `${type} ${tuple[1]}`)).toEqual([
    'write 1',
    'delete 1',
    'write 2',
    'delete 2',
  ]);

  const expiry = there.ok('events', { on: 'delete', cursor: page.cursor, waitMs: 60_000 });
  await here.ok('write', { tuples: [['brief'], ['brief']], ttlMs: 20 });
  expect((await expiry).events[0]).toEqual({ type: 'delete', tuple: ['brief'] });
  await expect.poll(async () => (await apiOf(a).get(`queues/%2F/${name}`)).messages).toBe(1);
  expect(await there.ok('events', { cursor: 'elsewhere.3', limit: 1 })).toMatchObject({ missed: true });
});

test('XPath finds a tuple by what its XML says', async () => {
  const { here, there } = space();
  const printer = (dpi) => `<printer xmlns="urn:office"><dpi>${dpi}</dpi></printer>`;
  await here.ok('write', {
    tuples: [
      ['p1', '<broken'],
      ['p2', 7],
      ['p3', printer(300)],
      ['p4', printer(1200)],
    ],
  });
  const query = { $xpath: '/o:printer[o:dpi > 600]', $namespaces: { o: 'urn:office' } };
  expect(await there.ok('scan', { template: [STRING, query] })).toEqual({ tuples: [['p4', printer(1200)]] });
});

test('a search that XPath cannot finish is refused, unless another match will do', async () => {
  const { here } = space();
  const [deep, plain] = [[`${'<a>'.repeat(300)}${'</a>'.repeat(300)}`], ['<a/>']];
  await here.ok('write', { tuples: [deep, plain] });
  const template = [{ $xpath: '/a' }];
  const refusal = { status: 400, reason: expect.stringContaining('nested over 256 deep') };
  for (const op of ['scan', 'count', 'delete'])
    expect(await here.call(op, { template })).toMatchObject(refusal);
  expect(await here.ok('take', { template })).toEqual({ tuple: plain });
  expect(await here.call('take', { template, waitMs: 20 })).toMatchObject(refusal);
  expect(await here.all()).toEqual([deep]);
});

test('long numbers that come back as they were written are taken', async () => {
  const { here, there } = space();
  const fields = '9007199254740992, -9007199254740991, 6.02e23, 0.12345678901234567, "9007199254740993"';
  expect(await here.call('write', `{"tuple": [${fields}, 100000000000000000000000]}`)).toMatchObject({
    count: 1,
  });
  expect(await there.all()).toEqual([JSON.parse(`[${fields}, 1e23]`)]);
});

test('a cancelled take is undone once, or never made', async () => {
  const { here, there } = space();
  await here.ok('write', { tuple: ['job'] });
  const [made, waiting] = ['made', 'waiting'].map((requestId) => ({ template: ['job'], requestId }));
  expect(await here.ok('take', made)).toEqual({ tuple: ['job'] });
  const wait = here.call('take', { ...waiting, waitMs: 60_000 });
  expect(await there.ok('cancel', waiting)).toEqual({ count: 0 });
  expect(await wait).toMatchObject({ status: 404, reason: expect.stringContaining('cancelled') });
  for (const broker of [there, here]) expect(await broker.ok('cancel', made)).toEqual({ count: 1 });
  expect(await here.all()).toEqual([['job']]);
});

test('a transaction sees its own changes, and others see them all at its commit', async () => {
  const { here, there } = space();
  await here.ok('write', { tuples: [['job', 1], ['job', 2], ['old']] });
  const { transaction } = await there.ok('begin');
  const within = (op, body = {}) => there.ok(op, { ...body, transaction });
  const take = { template: ['job', INTEGER], requestId: 'r' };
  expect([await within('take', take), await within('take', take)]).toEqual([
    { tuple: ['job', 1] },
    { tuple: ['job', 1] },
  ]);
  await within('write', { tuples: [['done', 1], ['draft']] });
  expect(await within('take', { template: ['draft'] })).toEqual({ tuple: ['draft'] });
  expect(await within('update', { template: ['old'], tuple: ['new'] })).toEqual({ tuple: ['old'] });
  expect(await within('scan')).toEqual({ tuples: [['job', 2], ['done', 1], ['new']] });
  expect(await here.all()).toEqual([['job', 2]]);
  expect(await within('commit')).toEqual({ count: 2 });
  expect(await here.ok('commit', { transaction })).toEqual({ count: 2 });
  expect(await here.all()).toEqual([['job', 2], ['done', 1], ['new']]);
});

test('an abort, the end of the lease, or a commit at another broker undoes a transaction', async () => {
  const { here, there } = space();
  await here.ok('write', {
    tuples: [
      ['job', 1],
      ['job', 2],
    ],
  });
  const endings = [
    [60_000, (transaction) => there.ok('abort', { transaction })],
    [
      60_000,
      async (transaction) => {
        expect(await here.call('commit', { transaction })).toMatchObject({ status: 404 });
        expect(await there.call('commit', { transaction })).toMatchObject({ status: 404 });
      },
    ],
    [300, () => {}],
  ];
  for (const [leaseMs, end] of endings) {
    const { transaction } = await there.ok('begin', { leaseMs });
    await there.call('update', { template: ['job', 1], tuple: ['never'], transaction });
    await end(transaction);
    expect(await here.ok('read', { template: ['job', 1], waitMs: 30_000 })).toEqual({ tuple: ['job', 1] });
    expect(await here.all()).toEqual([
      ['job', 1],
      ['job', 2],
    ]);
  }
});

test('a full space refuses a whole write, and still lets a tuple be replaced', async () => {
  const { name, here, there } = space();
  await apiOf(a).put(`queues/%2F/${name}`, {
    durable: true,
    arguments: { 'x-space': true, 'x-max-length': 2 },
  });
  await here.ok('write', { tuple: [1] });
  expect(await there.call('write', { tuples: [[2], [3]] })).toMatchObject({ status: 507, error: 'full' });
  await here.ok('write', { tuple: [2] });
  expect(await there.call('write', { tuple: [3] })).toMatchObject({ status: 507, error: 'full' });
  await there.ok('update', { template: [1], tuple: [4] });
  expect(await here.all()).toEqual([[2], [4]]);

  const waiting = there.call('take', { template: ['never'], waitMs: 60_000 });
  await there.ok('take', { template: ['never'], waitMs: 50 });
  await apiOf(a).delete(`queues/%2F/${name}`);
  // Unless it was so slow as to find the space gone, and so waits for the next of that name.
  await here.ok('write', { tuple: ['never'] });
  expect([404, 200]).toContain((await waiting).status);
});

const nested = (depth) => `${'['.repeat(depth)}${']'.repeat(depth)}`;

test.for([
  ['write', {}, 'either a tuple or tuples'],
  ['write', { tuple: { a: 1 } }, 'tuple must be a JSON array'],
  ['write', { tuples: [[1], 2] }, 'tuples[1] must be a JSON array'],
  ['write', '{"tuple": [1e999]}', 'too large'],
  ['write', `{"tuple": ${nested(100_000)}}`, 'more than 32 deep'],
  ['write', { tuple: ['x'.repeat(300_000)] }, 'over the limit of 262144 bytes'],
  ['write', '{"tuple": [{"id": 9007199254740993}]}', '9007199254740993 is beyond 2^53'],
  ['write', '{"tuple": [-1152921504606846976]}', 'would be rounded'],
  ['take', '{"template": ["\\\\", 18446744073709551615]}', 'would be rounded'],
  ['cancel', { template: [] }, 'cancel needs a requestId'],
  ['write', { tuple: [], ttlMs: -1 }, 'ttlMs must be a whole number'],
  ['take', {}, 'take needs a template'],
  ['take', { template: [], wait: 5 }, 'take has no field "wait"'],
  ['take', { template: [], waitMs: 60_001 }, 'waitMs must be a whole number from 0 to 60000'],
  ['take', { template: [], requestId: 7 }, 'requestId must be a string'],
  ['read', { template: [{ $type: 'int' }] }, '$type must be one of string, integer'],
  ['read', { template: [{ $typo: 'any' }] }, '{"$value": …}'],
  ['scan', { template: [{ $xpath: '/a[' }] }, 'at position 4'],
  ['events', { on: 'take' }, 'on must be'],
  ['constructor', {}, 'the operation must be one of'],
])('bad request %#: %s', async ([op, body, reason]) => {
  const answer = await over(a, 'unused').call(op, body);
  expect(answer).toMatchObject({
    status: 400,
    error: 'bad_request',
    reason: expect.stringContaining(reason),
  });
});

test('an ordinary queue is not a space', async () => {
  await apiOf(a).put('queues/%2F/plain', { durable: true });
  expect(await over(b, 'plain').call('write', { tuple: [] })).toMatchObject({
    status: 400,
    reason: expect.stringContaining('is not a space'),
  });
  expect((await apiOf(a).get('spaces')).map(({ name }) => name)).not.toContain('plain');
});

test("a space's permissions are its queue's", async () => {
  const permit = (patterns) =>
    apiOf(a).put('permissions/%2F/clerk', { configure: '', write: '', read: '', ...patterns });
  await apiOf(a).put('users/clerk', { password: 'a long password', tags: '' });
  await permit({ write: '^inbox$', read: '^outbox$' });
  const [inbox, outbox] = ['inbox', 'outbox'].map((name) => over(a, name, 'clerk:a long password'));
  const refused = (what) => ({ status: 403, reason: expect.stringContaining(`${what} access`) });
  expect(await inbox.call('write', { tuple: [1] })).toMatchObject(refused('configure'));
  for (const name of ['inbox', 'outbox']) await over(a, name).ok('write', { tuples: [[1], [2]] });
  await inbox.ok('write', { tuple: [3] });
  for (const op of ['read', 'take', 'scan', 'count', 'delete', 'events'])
    expect(await inbox.call(op, { template: [ANY] })).toMatchObject(refused('read'));
  expect(await outbox.call('update', { template: [ANY], tuple: [] })).toMatchObject(refused('write'));

  // Its requestIds and transactions are its own.
  const take = { template: [ANY], requestId: 'same' };
  expect([await over(a, 'outbox').ok('take', take), await outbox.ok('take', take)]).toEqual([
    { tuple: [1] },
    { tuple: [2] },
  ]);
  const { transaction } = await over(a, 'outbox').ok('begin');
  expect(await outbox.call('count', { transaction })).toMatchObject({ status: 404 });

  const waiting = outbox.call('take', { template: [ANY], waitMs: 60_000 });
  await outbox.ok('take', { template: [ANY], waitMs: 50 });
  await permit({});
  expect(await waiting).toMatchObject(refused('read'));
});
