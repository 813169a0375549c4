/** What a federation is compared with: two separate brokers, and a bridge that carries readings to the centre. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { BrokerProcess } from '../cluster/index.ts';
import { declare, Federation, type Pair } from './federation.ts';
import { consume, Stream } from './stream.ts';
import type { Trial } from './trial.ts';

const QUEUE = 'readings';

/** Two oigy brokers with a bridge on default settings. Returns the field's publisher. */
export async function oigyBridge(trial: Trial, { centre, field }: Pair): Promise<Stream> {
  const [far] = (await (
    await Federation.start(trial, { clientHost: '0.0.0.0' })
  ).populate(centre, 1, [])) as [BrokerProcess];
  const [near] = (await (await Federation.start(trial)).populate(field, 1, [])) as [BrokerProcess];
  await far.request('PUT', '/api/users/field', { password: 'secret', tags: '' });
  await far.request('PUT', '/api/permissions/%2F/field', { configure: '.*', write: '.*', read: '.*' });
  await declare(trial, far, [QUEUE], QUEUE, []);
  await near.request('PUT', '/api/bridges/%2F/up', {
    source: { exchange: 'amq.topic', routing_key: QUEUE },
    target: { url: `amqp://field:secret@${centre.prefix}.1:${far.ports.amqp}`, exchange: 'amq.topic' },
  });
  await trial.until(
    async () => (await near.get<{ state: string }[]>('/api/bridges'))[0]?.state === 'running',
  );
  const stream = await Stream.from(trial, near, QUEUE);
  await consume(trial, far, QUEUE, [stream]);
  return stream;
}

/** Two Mosquitto brokers with a bridge at QoS 1, and Mosquitto's own clients. Returns the field's publisher. */
export async function mosquittoBridge(trial: Trial, { network, centre, field }: Pair): Promise<Stream> {
  const bridge = ['connection up', `address ${centre.prefix}.1`, `topic ${QUEUE} out 1`];
  for (const site of [centre, field]) {
    const file = join(network.directory, `${site.name}.conf`);
    writeFileSync(
      file,
      ['listener 1883', 'allow_anonymous true', ...(site === field ? bridge : []), ''].join('\n'),
    );
    let log = '';
    network.spawn(site.namespace, ['mosquitto', '-c', file]).stderr.on('data', (text) => (log += text));
    if (!(await trial.until(() => log.includes(' running'))))
      throw new Error(`Mosquitto didn't start: ${log}`);
  }
  // With -d, the clients print each packet that they receive.
  const client = (program: string, ...more: string[]): string[] => [
    'stdbuf',
    '-oL',
    program,
    '-h',
    '127.0.0.1',
    '-t',
    QUEUE,
    '-q',
    '1',
    '-d',
    ...more,
  ];
  const publisher = network.spawn(field.namespace, client('mosquitto_pub', '-l'));
  const unconfirmed: (() => void)[] = [];
  const stream = new Stream(trial, [QUEUE], (body, onConfirm) => {
    unconfirmed.push(onConfirm);
    publisher.stdin.write(`${body.toString()}\n`);
  });
  createInterface(publisher.stdout).on(
    'line',
    (line) => line.includes('received PUBACK') && unconfirmed.shift()?.(),
  );
  let isSubscribed = false;
  createInterface(network.spawn(centre.namespace, client('mosquitto_sub')).stdout).on('line', (line) => {
    isSubscribed ||= line.includes('received SUBACK');
    stream.arrive(QUEUE, Buffer.from(line), false);
  });
  await trial.until(() => isSubscribed);
  return stream;
}
