/** Has RabbitMQ's own shovel run the cases that test/features/bridge/control/shovels.test.ts imports into oigy, so both must do the same. */
import { beforeAll, expect, test } from 'vitest';
import {
  expectedOf,
  newUser,
  runShovel,
  SHOVEL_CASES,
  shovelFile,
} from '../features/bridge/support/shovels.ts';
import { reader } from '../features/bridge/support/tools.ts';
import { channelTo } from '../support/clients.ts';
import { apiOf, fill } from '../support/api.ts';
import { startTestBrokers } from '../support/brokers.ts';
import { startManagedRabbitMq } from './managed-rabbitmq.ts';

let rabbit;
let oigy;
let far;

beforeAll(async () => {
  [rabbit, [oigy], [far]] = await Promise.all([
    startManagedRabbitMq({ plugins: ['rabbitmq_shovel', 'rabbitmq_shovel_management'] }),
    startTestBrokers(1),
    startTestBrokers(1),
  ]);
}, 240_000);

test.each(SHOVEL_CASES)('both brokers agree: $name', async (each) => {
  for (const here of [rabbit, oigy]) expect(await runShovel(here, far, each)).toMatchObject(expectedOf(each));
});

test("RabbitMQ doesn't run the shovels that oigy leaves out for their vhost or their user", async () => {
  const ends = {
    'src-uri': 'amqp://',
    'src-exchange': 'amq.topic',
    'dest-uri': far.amqpUrl,
    'dest-queue': 'q',
  };
  const user = await newUser(rabbit, { read: '^$' });
  const values = { slash: { 'dest-uri': `${far.amqpUrl}/` }, barred: { 'src-uri': `amqp://${user}@` } };
  for (const [name, value] of Object.entries(values)) {
    await apiOf(rabbit).post('definitions', shovelFile(name, { ...ends, ...value }));
    await expect
      .poll(() => apiOf(rabbit).get('shovels'))
      .toContainEqual(expect.objectContaining({ name, state: 'terminated' }));
    await apiOf(rabbit).delete(`parameters/shovel/%2F/${name}`);
  }
});

test("a shovel in RabbitMQ's own export runs on oigy", async () => {
  const value = {
    'src-uri': ['amqp://'],
    'src-queue': 'exported',
    'dest-uri': [far.amqpUrl],
    'dest-queue': 'exported',
  };
  await apiOf(rabbit).put('parameters/shovel/%2F/exported', { value: { ...value, 'src-queue-args': {} } });
  const { parameters } = await apiOf(rabbit).get('definitions');
  expect(await apiOf(oigy).post('definitions', { parameters })).toMatchObject({ left_out: [] });
  await fill(await channelTo(oigy.amqpUrl), 'exported', ['hello']);
  await expect.poll((await reader(far, 'exported')).bodies).toEqual(['hello']);
});
