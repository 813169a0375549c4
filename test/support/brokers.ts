import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import type { Feature } from '../../app/feature/index.ts';
import { loadSettings } from '../../app/settings/index.ts';
import { startBroker } from '../../app/wiring/broker.ts';
import { waitFor } from '../../bench/wait.ts';
import { silentLog } from '../../runtime/index.ts';

export interface TestBroker {
  readonly name: string;
  /** With guest's login. */
  readonly amqpUrl: string;
  readonly amqpPort: number;
  readonly httpUrl: string;
  /** If the settings ask for TLS. */
  readonly amqpsPort: number | undefined;
  readonly httpsPort: number | undefined;
  /** Closes it without handing its entities over, so that the others have to recover them. */
  stop(): Promise<void>;
}

const cleanUps: (() => Promise<void>)[] = [];

afterAll(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

function logOf(name: string) {
  if (!process.env.TEST_LOG) return silentLog;
  const print = (fields, text) => console.log(name, text, fields);
  return { debug: print, info: print, warn: print, error: print };
}

/**
 * Starts brokers a, b, c… in this process, and resolves once they have federated. They are stopped when
 * the test file ends. `settings` are those of the configuration file, and `features` replace the built-in ones.
 * TEST_LOG=1 prints their logs.
 */
export async function startTestBrokers(
  count: number,
  settings = {},
  features?: Feature[],
): Promise<TestBroker[]> {
  const directory = await mkdtemp(join(tmpdir(), 'oigy-test-'));
  cleanUps.push(() => rm(directory, { recursive: true, force: true }));
  const common = { key: randomBytes(32).toString('hex'), amqp: '0', http: '0', listen: '0', ...settings };
  const started = [];
  for (let index = 0; index < count; index++) {
    const name = String.fromCharCode(97 + index);
    const first = started[0]?.broker.listen[0].port;
    const own = await loadSettings({ ...common, name, data: join(directory, name), join: first }, {});
    const broker = await startBroker(own, logOf(name), features);
    cleanUps.push(() => broker.close());
    started.push({ name, broker });
  }
  await waitFor('the test brokers to federate', () =>
    started.every(({ broker: { mesh } }) => mesh.steady && mesh.neighbours().length === count - 1),
  );
  return started.map(({ name, broker }) => ({
    name,
    amqpUrl: `amqp://guest:guest@127.0.0.1:${broker.amqp.port}`,
    amqpPort: broker.amqp.port,
    httpUrl: `http://127.0.0.1:${broker.http.port}`,
    amqpsPort: broker.amqps?.port,
    httpsPort: broker.https?.port,
    stop: () => broker.close(),
  }));
}
