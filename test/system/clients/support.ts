import { expect } from 'vitest';
import { launch, startCluster } from '../../support/program.ts';

/** Debian's packages are installed for Debian's interpreter, which need not be the first on the PATH. */
export const PYTHON = ['/usr/bin/python3', '-B', '-u'];

/** Three broker processes. A queue's first home is the broker where it is declared. */
export async function startFederation() {
  const cluster = await startCluster({ names: ['home', 'publisher', 'consumer'] });
  const [home, publisher, consumer] = cluster.brokers;
  const environment = {
    HOME_URL: home.amqpUrl,
    PUBLISHER_URL: publisher.amqpUrl,
    CONSUMER_URL: consumer.amqpUrl,
    PYTHONPATH: import.meta.dirname,
    // Or Proton reads all of the system's certificates for each connection, although none uses TLS.
    SSL_CERT_FILE: '/dev/null',
  };
  return { cluster, home, publisher, consumer, environment };
}

/** Runs a command that must succeed, and gives what it printed. */
export async function outputOf(command: string[], environment = {}) {
  const { status, stdout, stderr } = await launch(command, environment).ended;
  expect(status, `${command.join(' ')}\n${stdout}\n${stderr}\n`).toBe(0);
  return { stdout, stderr, lines: stdout.split('\n').filter(Boolean) };
}
