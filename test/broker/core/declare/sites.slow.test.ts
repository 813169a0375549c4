import { expect, test } from 'vitest';
import {
  addBinding,
  bindingOf,
  bindingsAt,
  catalogOf,
  clientOf,
  consumeBy,
  PLAIN,
  publishBy,
  sinkOf,
  sites,
} from '../../federation/catalog/sites.ts';

test.each(['thin', 'silently dead'])(
  'declares, binds and deletes do not wait for a link that is %s',
  async (state) => {
    const s = await sites();
    const client = clientOf(s.brokers[1]);
    if (state !== 'thin') s.faults.split(s.brokers.slice(2));
    const tookMs = await s.timed(async () => {
      for (let index = 0; index < 20; index++) {
        await client.declareQueue({ ...PLAIN, name: `q${index}` });
        await client.bind(bindingOf(`q${index}`));
        expect(s.record(s.brokers[0], `q${index}`)).toBeDefined();
      }
      await client.deleteQueue('q0', { ifUnused: false, ifEmpty: false });
    });
    expect(tookMs).toBeLessThan(590);
  },
);

test('a name that was declared at one site is found at once at another', async () => {
  const s = await sites();
  const [here, there] = [clientOf(s.brokers[1]), clientOf(s.brokers[3])];
  for (let index = 0; index < 40; index++) {
    const name = `q${index}`;
    await s.timed(() => here.declareQueue({ ...PLAIN, name }));
    expect(s.record(s.brokers[3], name)).toBeUndefined();
    expect(await s.timed(() => there.checkTarget('', name))).toBeLessThan(1200);
  }
});

test('misses cost the link a bounded number of questions, and later declares are still found', async () => {
  const s = await sites();
  const [here, there] = [clientOf(s.brokers[1]), clientOf(s.brokers[3])];
  const miss = (count: number, nameOf: (index: number) => string) =>
    s.catalogBytes(() =>
      s.timed(async () => {
        for (let index = 0; index < count; index++)
          await expect(there.checkQueue(nameOf(index))).rejects.toMatchObject({ kind: 'NOT_FOUND' });
      }),
    );
  expect(await miss(3, () => 'absent')).toBeGreaterThan(0);
  expect(await miss(10, () => 'absent')).toBe(0);
  await miss(32, (index) => `first${index}`);
  expect(await miss(20, (index) => `second${index}`)).toBe(0);
  await s.timed(() => here.declareQueue({ ...PLAIN, name: 'absent' }));
  await s.timed(() => there.checkQueue('absent'));
});

test('a declare of a queue whose far home is silent is answered with the last counts', async () => {
  const s = await sites();
  const declaration = { ...PLAIN, name: 'jobs' };
  await s.timed(() => clientOf(s.brokers[0]).declareQueue(declaration));
  await s.wait(5000);
  const there = clientOf(s.brokers[3]);
  await s.timed(() => there.checkQueue('jobs'));
  s.faults.split(s.brokers.slice(2));
  for (const waitMs of [0, 120_000]) {
    await s.wait(waitMs);
    expect(await s.timed(() => there.declareQueue(declaration))).toBeLessThan(2000);
  }
});

test('the sole broker of a site starts without waiting for a silent link', async () => {
  const s = await sites({ brokers: 3, subnets: 2 });
  const sole = s.brokers[2];
  s.faults.split([sole]);
  const caughtUp = new Promise((resolve) => sole.started.on(() => resolve(catalogOf(sole).caughtUp)));
  s.faults.crash(sole)();
  expect(await s.timed(() => caughtUp)).toBeLessThan(500);
});

test('declares and confirms take under 2 s while a backlog and 10,000 bindings cross', async () => {
  const s = await sites();
  const [centre, field, other] = [0, 2, 3].map((at) => clientOf(s.brokers[at]));
  let drained = 0;
  await s.timed(async () => {
    for (const name of ['backlog', 'jobs']) await centre.declareQueue({ ...PLAIN, name });
    for (let index = 0; index < 400; index++)
      await publishBy(centre, '', 'backlog', { body: s.world.random.bytes(1000) });
    await consumeBy(field, 'backlog', () => drained++);
  });
  for (let index = 0; index < 10_000; index++) addBinding(s.brokers[0], 'jobs', `sensor.${index}.reading`);
  for (let index = 0; index < 5; index++) {
    await s.wait(1000);
    expect(await s.timed(() => other.declareQueue({ ...PLAIN, name: 'jobs' }))).toBeLessThan(2000);
    expect(await s.timed(() => other.declareQueue({ ...PLAIN, name: `new${index}` }))).toBeLessThan(100);
    expect(await s.timed(() => publishBy(other, '', 'jobs'))).toBeLessThan(100);
  }
  await s.timed(() => centre.declareQueue({ ...PLAIN, name: 'latest' }));
  expect(await s.timed(() => other.checkTarget('', 'latest'))).toBeLessThan(2000);
  let catalogBytes = 0;
  const linkBytes = await s.linkBytes(
    async () => (catalogBytes = await s.catalogBytes(() => s.wait(15_000))),
  );
  expect(catalogBytes / linkBytes).toBeLessThan(0.2);

  expect(drained).toBeGreaterThan(40);
  expect(drained).toBeLessThan(400);
  expect(bindingsAt(s.brokers[3])).toBeGreaterThan(500);
});

/** A responder at the centre, and a client in the field that has used the link before. */
async function withResponder(reply: (client, request) => unknown) {
  const s = await sites();
  const [responder, requester] = [clientOf(s.brokers[1]), clientOf(s.brokers[3])];
  await s.timed(async () => {
    await responder.declareQueue({ ...PLAIN, name: 'requests' });
    await consumeBy(responder, 'requests', (request) => request.body.length > 0 && reply(responder, request));
    await publishBy(requester, '', 'requests', { body: Buffer.alloc(0) });
  });
  await s.wait(10_000);
  return { s, requester };
}

test('a reply address crosses with its request, so the responder need not ask for it', async () => {
  const known: boolean[] = [];
  const { s, requester } = await withResponder((client, { body }) => {
    known.push(s.record(s.brokers[1], String(body)) !== undefined);
    return publishBy(client, '', String(body));
  });
  let replies = 0;
  await s.timed(async () => {
    const subscription = await requester.consumeReplies(sinkOf(() => replies++));
    subscription.wake();
    await publishBy(requester, '', 'requests', {
      body: Buffer.from(subscription.address),
      replyTo: subscription.address,
    });
  });
  await s.until('the reply is there', () => replies === 1, 3000);
  expect(known).toEqual([true]);
});

test('a message does not overtake the bindings that were made before it', async () => {
  const { s, requester } = await withResponder((client) => publishBy(client, 'amq.topic', 'key.29'));
  let replies = 0;
  await s.timed(async () => {
    await requester.declareQueue({ ...PLAIN, name: 'replies' });
    await consumeBy(requester, 'replies', () => replies++);
    for (let index = 0; index < 30; index++) await requester.bind(bindingOf('replies', `key.${index}`));
    await publishBy(requester, '', 'requests');
  });
  await s.until('the reply is there', () => replies === 1, 5000);
});
