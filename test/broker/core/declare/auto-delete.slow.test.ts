/** An auto-delete exchange must not vanish under a subscriber that another broker serves. */
import { expect, test } from 'vitest';
import type { SimBroker } from '../../../../bench/sim/broker.ts';
import { stage } from '../../../bench/sim/stage.ts';

const NO_ARGUMENTS = new Map();
const NEWS = {
  name: 'news',
  kind: 'fanout',
  durable: false,
  autoDelete: true,
  internal: false,
  arguments: NO_ARGUMENTS,
};

async function threeBrokers() {
  const s = await stage({ brokers: 3 });
  const clients = s.brokers.map(({ run }) => run!.core.connectAsBroker('/'));
  const binding = (queue: string) =>
    ({
      source: 'news',
      destinationKind: 'queue',
      destination: queue,
      routingKey: '',
      arguments: NO_ARGUMENTS,
    }) as const;
  async function subscribe(index: number, name: string, pauseMs = 0) {
    await s.finish(clients[index].declareExchange(NEWS));
    await s.finish(clients[index].declareQueue({ ...NEWS, name, autoDelete: false, exclusive: true }));
    await s.wait(pauseMs);
    await s.finish(clients[index].bind(binding(name)));
  }
  const subscribersAt = ({ run }: SimBroker) =>
    run!.federation.catalog.exchanges.get('/', 'news') &&
    Array.from(run!.federation.catalog.bindings(), ({ destination }) => destination);
  return { s, clients, binding, subscribe, subscribersAt };
}

test.each([1, 2])("a subscriber takes its dead broker's exclusive queue over on broker %i", async (index) => {
  const { s, subscribe, subscribersAt } = await threeBrokers();
  await subscribe(0, 'panel');
  s.faults.crash(s.brokers[0]);
  await s.wait(2000);
  await subscribe(index, 'panel', 1000);
  await s.wait(70_000);
  expect(s.brokers.slice(1).map(subscribersAt)).toEqual([['panel'], ['panel']]);
});

test('a subscriber sets itself up elsewhere just as its broker comes back', async () => {
  const { s, clients, binding, subscribe, subscribersAt } = await threeBrokers();
  await subscribe(0, 'panel');
  const restart = s.faults.crash(s.brokers[0]);
  await s.wait(2000);
  await s.finish(clients[1].declareExchange(NEWS));
  restart();
  await s.world.form();
  await s.wait(1000);
  await s.finish(clients[1].declareQueue({ ...NEWS, name: 'other', exclusive: true }));
  await s.finish(clients[1].bind(binding('other')));
  expect(subscribersAt(s.brokers[2])).toEqual(['other']);
});

test('the exchange goes in the end if the subscriber stays away', async () => {
  const { s, subscribe, subscribersAt } = await threeBrokers();
  await subscribe(0, 'panel');
  s.faults.crash(s.brokers[0])();
  await s.wait(50_000);
  expect(subscribersAt(s.brokers[1])).toEqual([]);
  await s.wait(20_000);
  expect(subscribersAt(s.brokers[1])).toBeUndefined();
});

test.each([
  ['unbinds', ['late']],
  ['closes', ['late']],
  ['closes and comes again', ['early', 'late']],
  ['deletes the exchange', undefined],
])('one side of a cut binds while the last subscriber of the other %s', async (what, expected) => {
  const { s, clients, binding, subscribe, subscribersAt } = await threeBrokers();
  await subscribe(0, 'early');
  const heal = s.faults.split([s.brokers[2]]);
  await s.wait(3000);
  await subscribe(2, 'late');
  if (what === 'unbinds') await s.finish(clients[0].unbind(binding('early')));
  else if (what === 'deletes the exchange')
    await s.finish(clients[0].deleteExchange('news', { ifUnused: false }));
  else clients[0].close();
  await s.wait(1000);
  expect(subscribersAt(s.brokers[1])).toBeUndefined();
  if (what === 'closes and comes again') await subscribe(1, 'early');
  heal();
  await s.wait(10_000);
  for (const broker of s.brokers) expect(subscribersAt(broker)?.sort()).toEqual(expected);
});

test('an unbind from beyond a cut is not undone', async () => {
  const { s, clients, binding, subscribersAt } = await threeBrokers();
  await s.finish(clients[2].declareExchange(NEWS));
  await s.finish(clients[2].declareQueue({ ...NEWS, name: 'shared', autoDelete: false, exclusive: false }));
  await s.finish(clients[2].bind(binding('shared')));
  const heal = s.faults.split([s.brokers[2]]);
  await s.finish(clients[0].unbind(binding('shared')));
  await s.wait(3000);
  heal();
  await s.wait(10_000);
  expect(s.brokers.map(subscribersAt)).toEqual([undefined, undefined, undefined]);
});
