/** What the features and the core cost a link between sites, and whether they wait for it. */
import { beforeAll, expect, test } from 'vitest';
import { qosOf } from '../../features/realtime/bench/contracts.ts';
import { DeadlineQueue } from '../../features/realtime/subscriptions/index.ts';
import { loadReplay } from '../../features/retention/claims.ts';
import {
  bindingOf,
  clientOf,
  consumeBy,
  PLAIN,
  publishBy,
  sinkOf,
  sites,
} from '../broker/federation/catalog/sites.ts';
import { hard } from './realtime/rig.ts';
import { simulatedSpace } from './spaces/simulated.ts';

// Virtual time would run on while the module loads.
beforeAll(loadReplay);

const MEASURED_MS = 2 * 60_000;
/** A ping and its answer, which may fall into one measurement and not into another. */
const PING_BYTES = 400;
const SOFT = hard(200, 1000, { class: 'soft' });

function subscribe(s, broker, queue: string, onMessage = () => {}) {
  const request = { record: s.record(broker, queue), contract: SOFT, consumerTag: queue, user: 'guest' };
  const options = { exclusive: false, priority: 0 };
  return qosOf(broker.run).subscribe({
    ...request,
    deadlineQueue: new DeadlineQueue(),
    sink: sinkOf(onMessage),
    options,
  });
}

/** One round of work at a site: a deadline, its events, a retained message, a dead letter and a temporary queue. */
async function localWork(s, broker) {
  const client = clientOf(broker);
  const got = { timed: 0, dead: 0, events: 0 };
  const dying = new Map([
    ['x-message-ttl', { type: 'I', value: 0 }],
    ['x-dead-letter-exchange', { type: 'S', value: Buffer.from('amq.topic') }],
  ]);
  const retain = new Map([['x-retain', { type: 'I', value: 1 }]]);
  await s.timed(async () => {
    for (const name of ['timed', 'dead', 'events']) await client.declareQueue({ ...PLAIN, name });
    await client.declareQueue({ ...PLAIN, name: 'dying', arguments: dying });
    await client.declareExchange({
      ...PLAIN,
      name: 'state',
      kind: 'fanout',
      internal: false,
      arguments: retain,
    });
    await client.bind(bindingOf('dead'));
    await client.bind(bindingOf('events', 'qos.admitted', 'oigy.events'));
    for (const name of ['dead', 'events']) await consumeBy(client, name, () => got[name]++);
  });
  await s.wait(60_000);
  async function round() {
    const visitor = clientOf(broker);
    await visitor.declareQueue({ ...PLAIN, name: '', exclusive: true });
    await visitor.declareQueue({ ...PLAIN, name: 'timed' });
    const subscription = await subscribe(s, broker, 'timed', () => got.timed++);
    subscription.wake();
    for (const [exchange, key] of [
      ['', 'timed'],
      ['', 'dying'],
      ['state', 'k'],
    ])
      await publishBy(visitor, exchange, key);
    await subscription.cancel();
    visitor.close();
  }
  return { got, round };
}

test.each([1, 3])(
  'work at the site of broker %d adds nothing to an idle link, and does not wait for a dead one',
  async (at) => {
    const s = await sites();
    const idle = await s.linkBytes(() => s.wait(MEASURED_MS));
    const { got, round } = await localWork(s, s.brokers[at]);
    async function work(rounds: number) {
      for (let count = 0; count < rounds; count++) {
        const tookMs = await s.timed(round);
        expect(tookMs).toBeLessThan(300);
        await s.wait(10_000 - tookMs);
      }
    }
    expect(await s.linkBytes(() => work(MEASURED_MS / 10_000))).toBeLessThan(idle + PING_BYTES);
    s.faults.split(s.brokers.slice(2));
    await work(6);
    expect(got).toEqual({ timed: 18, dead: 18, events: 18 });
  },
);

test('a subscription across a link is known at both sites and no other', async () => {
  const s = await sites({ brokers: 6, subnets: 3 });
  await s.timed(() => clientOf(s.brokers[0]).declareQueue({ ...PLAIN, name: 'alerts' }));
  await s.wait(5000);
  const subscription = await s.world.drive(subscribe(s, s.brokers[3], 'alerts'));
  const known = async () => {
    await s.wait(30_000);
    const lists = await s.world.drive(Promise.all(s.brokers.map(({ run }) => qosOf(run!).list(() => false))));
    return lists.map((list) => list.length);
  };
  expect(await known()).toEqual([1, 1, 1, 1, 0, 0]);
  await s.world.drive(subscription.cancel());
  expect(await known()).toEqual([0, 0, 0, 0, 0, 0]);
});

test('a space costs the link nothing while only its own site uses it, or a far client waits', async () => {
  const s = await simulatedSpace(1, 4, { subnets: 2, betweenSites: { delayMs: 300, bytesPerSecond: 8000 } });
  const [, here, , there] = s.world.brokers;
  async function bytesOf(step: () => Promise<unknown>) {
    const before = s.world.bytesBetween('s0', 's1');
    for (let count = 0; count < 24; count++)
      await s.finish(Promise.all([step(), new Promise((end) => s.world.scheduler.after(2000, end))]));
    return s.world.bytesBetween('s0', 's1') - before;
  }
  await s.wait(60_000);
  const idle = await bytesOf(async () => {});
  const waiting = s.at(there, 'take', { template: ['late'], waitMs: 60_000 });
  await s.wait(8000);
  const busy = await bytesOf(async () => {
    await s.at(here, 'write', { tuple: ['job'] });
    expect(await s.at(here, 'take', { template: ['job'] })).toEqual({ tuple: ['job'] });
  });
  expect(busy).toBeLessThan(idle + PING_BYTES);
  await s.finish(s.at(here, 'write', { tuple: ['late'] }));
  expect(await s.finish(waiting)).toEqual({ tuple: ['late'] });
});
