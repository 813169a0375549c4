import { EventEmitter, once } from 'node:events';
import { connect, createServer } from 'node:net';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { openSpace } from '../../../../features/spaces/client/index.ts';
import { startTestBrokers } from '../../../support/brokers.ts';
import { oigy } from '../../../support/program.ts';
import { freshName } from '../../../support/clients.ts';
import { ANY, INTEGER } from '../support.ts';

let a;
let b;

beforeAll(async () => {
  [a, b] = await startTestBrokers(2);
});

function open(name, ...url) {
  const space = openSpace(name, { url });
  onTestFinished(() => space.close());
  return space;
}

/** A way to a broker that passes every request on, and calls `instead` in place of the answers to these operations. */
async function proxyTo(broker, ops, instead) {
  const server = createServer((near) => {
    const far = connect(Number(new URL(broker.httpUrl).port), '127.0.0.1');
    let op;
    near.on('data', (bytes) => {
      op = /^POST \S+\/(\w+)\?/.exec(bytes)?.[1] ?? op;
      far.write(bytes);
    });
    far.on('data', (bytes) => {
      if (!ops.includes(op)) return void near.write(bytes);
      // The client doesn't hear that the broker closes the connection either.
      far.removeAllListeners('close');
      instead(op, near);
    });
    for (const [one, other] of [
      [near, far],
      [far, near],
    ])
      one.on('error', () => {}).on('close', () => other.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

async function losingAnswersTo(broker, ...ops) {
  const lost = [];
  const url = await proxyTo(broker, ops, (op, socket) => {
    lost.push(op);
    socket.destroy();
  });
  return { url, lost };
}

async function withholdingTakes(broker) {
  const answers = new EventEmitter();
  return { withheld: once(answers, 'take'), url: await proxyTo(broker, ['take'], (op) => answers.emit(op)) };
}

test('every operation, with its events', async () => {
  const name = `a/b ?${freshName()}`;
  const [space, other] = [open(name, a.httpUrl), open(name, b.httpUrl)];
  const events = await other.watch(['n', INTEGER]);
  const waiting = other.take(['go'], { waitMs: Infinity });
  await space.write(['n', 1]);
  await space.writeAll([['n', 2], ['go']], { ttlMs: 600_000 });
  expect(await waiting).toEqual(['go']);
  expect(await space.update(['n', 1], ['n', 3])).toEqual(['n', 1]);
  expect([await other.read(['n', 3]), await other.read(['n', 1], { waitMs: 5 })]).toEqual([['n', 3], null]);
  expect([await other.scan(), await other.scan([ANY, ANY], { limit: 1 })]).toEqual([
    [
      ['n', 2],
      ['n', 3],
    ],
    [['n', 2]],
  ]);
  expect([await other.count(), await other.delete(['n', 2]), await other.count()]).toEqual([2, 1, 1]);
  const seen = [];
  for await (const { type, tuple } of events) if (seen.push(`${type} ${tuple?.[1]}`) === 5) break;
  expect(seen).toEqual(['write 1', 'write 2', 'delete 1', 'write 3', 'delete 2']);
});

test('a change whose answer is lost is asked for at the next broker, and made once', async () => {
  const name = freshName();
  const { url, lost } = await losingAnswersTo(a, 'write', 'take', 'update', 'delete');
  const lossy = () => open(name, url, b.httpUrl);
  await lossy().writeAll([[1], [2], [3], [4]]);
  expect(await lossy().take([INTEGER])).toEqual([1]);
  expect(await lossy().update([INTEGER], ['two'])).toEqual([2]);
  expect(await lossy().delete([3])).toBe(1);
  expect(new Set(lost)).toEqual(new Set(['write', 'take', 'update', 'delete']));

  const committing = await losingAnswersTo(a, 'commit');
  const taken = await open(name, committing.url, b.httpUrl).transaction(async (within) => {
    await within.write(['done']);
    return within.take([4]);
  });
  expect([taken, committing.lost[0]]).toEqual([[4], 'commit']);
  expect(await open(name, b.httpUrl).scan()).toEqual([['two'], ['done']]);
});

test.for(['signal', 'close'])('a take that %s ends as it succeeds puts its tuple back', async (how) => {
  const name = freshName();
  const { url, withheld } = await withholdingTakes(a);
  const [space, other] = [open(name, url), open(name, b.httpUrl)];
  await other.write(['job']);
  const ending = new AbortController();
  const taking = space.take(['job'], { signal: ending.signal });
  await withheld;
  expect(await other.count()).toBe(0);
  if (how === 'close') space.close();
  else ending.abort(new Error('enough'));
  await expect(taking).rejects.toThrow(how === 'close' ? 'closed' : 'enough');
  expect(await other.scan()).toEqual([['job']]);
});

test('a take that Ctrl-C ends as it succeeds puts its tuple back', async () => {
  const name = freshName();
  const space = open(name, b.httpUrl);
  await space.write(['job']);
  const { url, withheld } = await withholdingTakes(a);
  const { child, ended } = oigy(['spaces', 'take', name, '["job"]', '--http', new URL(url).host]);
  await withheld;
  child.kill('SIGINT');
  expect(await ended).toEqual({ status: 130, stdout: '', stderr: '' });
  expect(await space.scan()).toEqual([['job']]);
});

test('the command line puts back a tuple that it cannot print', async () => {
  const name = freshName();
  const space = open(name, a.httpUrl);
  await space.write(['job']);
  const { child, ended } = oigy(['spaces', 'take', name, '["job"]', '--http', new URL(a.httpUrl).host]);
  child.stdout.destroy();
  expect(await ended).toMatchObject({ status: 1, stderr: expect.stringContaining("can't write the output") });
  expect(await space.scan()).toEqual([['job']]);
});

test('a transaction that throws, or leaves a call in doubt, is undone', async () => {
  const space = open(freshName(), a.httpUrl);
  await space.write(['job']);
  const failing = space.transaction(async (within) => {
    await within.update(['job'], ['done']);
    throw new Error('the printer is on fire');
  });
  await expect(failing).rejects.toThrow('on fire');
  const hasty = space.transaction(async (within) => {
    await within.take(['job'], { waitMs: 30_000 });
    await within.take(['none'], { waitMs: Infinity, signal: AbortSignal.timeout(10) }).catch(() => {});
  });
  await expect(hasty).rejects.toMatchObject({ code: 'conflict' });
  expect(await space.scan(undefined, { waitMs: 30_000 })).toEqual([['job']]);
});

test('mistakes are named', async () => {
  const space = open(freshName(), a.httpUrl);
  for (const field of [NaN, undefined, 1n])
    await expect(space.write([field])).rejects.toThrow('only JSON values');
  await expect(space.read([{ $type: 'text' }])).rejects.toMatchObject({
    name: 'SpaceError',
    code: 'bad_request',
  });
  expect(() => openSpace('s', { url: a.amqpUrl })).toThrow("a broker's HTTP API");
  await expect(openSpace('s', { url: a.httpUrl, vhost: 'nowhere' }).count()).rejects.toMatchObject({
    code: 'not_found',
  });

  const large = Array.from({ length: 4 }, () => ['x'.repeat(250_000)]);
  for (let round = 0; round < 5; round++) await space.writeAll(large);
  await expect(space.scan()).rejects.toThrow("don't fit into one answer");
  space.close();
  await expect(space.count()).rejects.toThrow('closed');
});

test('the command line', async () => {
  const name = freshName();
  const run = async (...words) => {
    const { status, stdout, stderr } = await oigy([...words, '--http', new URL(b.httpUrl).host]).ended;
    return `${status} ${stdout}${stderr}`;
  };
  expect(await run('spaces', 'write', name, '["job", 1]', '["job", "\\u009b2J"]', '--ttl', '1h')).toBe(
    `0 Wrote 2 tuples to ${name}.\n`,
  );
  expect(await run('spaces', 'take', name, '["job", {"$type": "integer"}]', '--wait', 'forever')).toBe(
    '0 ["job",1]\n',
  );
  const outputs = await Promise.all([
    run('spaces', 'read', name, '["job", 1]'),
    run('spaces', 'scan', name),
    run('spaces', 'take', name, '[job]'),
    run('spaces', 'write', name, '[9007199254740993]'),
    run('spaces'),
  ]);
  expect(outputs).toEqual([
    '2 ',
    '0 ["job","\\u009b2J"]\n',
    expect.stringMatching(/^1 oigy: the template is not JSON/),
    expect.stringMatching(/^1 oigy: in the tuple, the integer 9007199254740993 is beyond/),
    expect.stringMatching(new RegExp(`${name} +1 +b`)),
  ]);
});

test('a password that is not percent-encoded is refused, saying how to write it', () => {
  expect(() => openSpace('jobs', { url: 'http://ada:100%@127.0.0.1:15672' })).toThrow(
    expect.objectContaining({ code: 'bad_request', message: expect.stringContaining('%25') }),
  );
});
