/** Imports the same files into RabbitMQ and into oigy, and compares what their clients then find. */
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { reservePorts } from '../../bench/cluster/ports.ts';
import { startRabbitMq } from '../../bench/rabbitmq/server.ts';
import { ACCESS_CASES } from '../app/http/api/definitions/access-cases.ts';
import { QUEUE_CASES } from '../app/http/api/definitions/queue-cases.ts';
import { observed } from '../app/http/api/definitions/site.ts';
import { apiOf } from '../support/api.ts';
import { startTestBrokers } from '../support/brokers.ts';

let reserved;
let server;
let rabbit;
let oigy;

beforeAll(async () => {
  reserved = await reservePorts(1);
  const [port] = reserved.ports;
  server = await startRabbitMq({
    plugins: ['rabbitmq_management'],
    configuration: ['management.tcp.ip = 127.0.0.1', `management.tcp.port = ${port}`],
  });
  rabbit = { amqpPort: server.amqpPort, httpUrl: `http://127.0.0.1:${port}` };
  [oigy] = await startTestBrokers(1);
  await vi.waitFor(() => apiOf(rabbit).get('whoami'), { timeout: 60_000 });
}, 240_000);

afterAll(async () => {
  await server?.close();
  reserved?.release();
});

for (const each of [...QUEUE_CASES, ...ACCESS_CASES]) {
  test(`both brokers agree: ${each.name}`, async () => {
    const found = { rabbit: await observed(rabbit, each), oigy: await observed(oigy, each) };
    expect(found).toEqual({ rabbit: each.expected, oigy: each.expected });
  });
}

test("each broker takes the other's export, and exports the same access, policies and limits again", async () => {
  const [fresh] = await startTestBrokers(1);
  const original = await apiOf(rabbit).get('definitions');
  const { left_out } = await apiOf(fresh).post('definitions', original);
  expect(left_out.map(({ kind, name }) => `${kind} ${name}`)).toEqual(['user guest']);
  const copy = await apiOf(fresh).get('definitions');
  await apiOf(rabbit).post('definitions', copy);
  const again = await apiOf(rabbit).get('definitions');
  for (const section of ['users', 'permissions', 'topic_permissions', 'policies', 'parameters']) {
    // Guest is left out, and the time of the policy "never" is cut to ten years.
    const entries = original[section].filter(({ user, name = user }) => !['guest', 'never'].includes(name));
    for (const exported of [copy, again]) expect(exported[section]).toEqual(expect.arrayContaining(entries));
  }
});
