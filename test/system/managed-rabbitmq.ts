import { afterAll, vi } from 'vitest';
import { reservePorts } from '../../bench/cluster/ports.ts';
import { type RabbitMqOptions, startRabbitMq } from '../../bench/rabbitmq/server.ts';
import { apiOf } from '../support/api.ts';

const cleanUps: (() => unknown)[] = [];

afterAll(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

/** A RabbitMQ with its HTTP API. It is stopped when the test file ends. */
export async function startManagedRabbitMq({ plugins = [], configuration = [] }: RabbitMqOptions = {}) {
  const { ports, release } = await reservePorts(1);
  cleanUps.push(release);
  const server = await startRabbitMq({
    plugins: ['rabbitmq_management', ...plugins],
    configuration: ['management.tcp.ip = 127.0.0.1', `management.tcp.port = ${ports[0]}`, ...configuration],
  });
  cleanUps.push(() => server.close());
  const rabbit = {
    amqpPort: server.amqpPort,
    amqpUrl: server.amqpUrl,
    httpUrl: `http://127.0.0.1:${ports[0]}`,
  };
  await vi.waitFor(() => apiOf(rabbit).get('whoami'), { timeout: 60_000 });
  return rabbit;
}
