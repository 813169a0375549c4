/** What becomes of the messages of a deleted queue, in the simulator. */
import { expect, test } from 'vitest';
import { declare } from '../../../../bench/sim/queues.ts';
import { QUEUES, stage } from '../../../bench/sim/stage.ts';
import { FULL, message } from '../support.ts';

test('salvaged messages that the new queue of their name refuses go to the lost-and-found queue', async () => {
  const s = await stage({ brokers: 2 });
  const [a, b] = s.brokers;
  await s.declare(a, QUEUES.jobs);
  const heal = s.faults.split([a]);
  s.proxy(b, 'jobs').publish(message(s), undefined);
  await s.wait(20_000);
  await s.finish(s.proxy(a, 'jobs').delete({ ifUnused: false, ifEmpty: false }));
  await s.declare(a, FULL);
  heal();
  await s.world.form();
  await s.merged();
  expect(await s.finish(s.proxy(a, 'oigy.lost-found').status())).toMatchObject({ ready: 1 });
});

test('an unconfirmed message that goes on to a new queue of the same name is flagged there', async () => {
  const s = await stage({ brokers: 2 });
  const [home, origin] = s.brokers;
  await s.declare(home, QUEUES.jobs);
  await s.wait(100);
  home.disk.stall(1000);
  s.proxy(origin, 'jobs').publish(message(s), undefined);
  await s.wait(20);
  const first = await s.finish(s.proxy(home, 'jobs').get());
  first!.delivery.ack();
  await s.finish(s.proxy(home, 'jobs').status());
  const { catalog } = home.run!.federation;
  home.run!.federation.discard(catalog.queues.get('/', 'jobs')!);
  declare(home.run!, QUEUES.jobs);
  await s.wait(1500);
  const second = await s.finish(s.proxy(home, 'jobs').get());
  expect([first!.delivery.redelivered, second!.delivery.redelivered]).toEqual([false, true]);
});
