/** Reads a scenario's `[[flow]]` tables, fills in the defaults, and refuses combinations that can't work. */
import * as v from 'valibot';
import { anObject } from '../../runtime/shapes/index.ts';
import { MIN_BODY_BYTES } from '../load/index.ts';
import type { DeadlineOf, Flow, Layout } from './scenario.ts';
import type { ScenarioTable } from './table.ts';
import { oneOf, rate, reader, size, some, text, time, whole, word, yesOrNo } from './units.ts';

const LARGEST_BODY_BYTES = 16 * 1024 * 1024;

const plain = v.union([v.string(), v.number(), v.boolean()]);
const amqpArguments = reader(
  v.pipe(anObject, v.record(v.string(), v.union([plain, v.array(plain)]))),
  'is not a table of arguments: write one such as { x-max-length = 1000 }',
);

export function readFlow(
  table: ScenarioTable,
  name: string,
  { brokers }: Layout,
  deadlineOf?: DeadlineOf,
): Flow {
  const broker = oneOf(brokers);
  const from = table.get('from', some(broker)) ?? brokers.slice(0, 1);
  const persistent = table.get('persistent', yesOrNo) ?? true;
  const routing = table.get('routing', oneOf(['queue', 'fanout', 'topic'])) ?? 'queue';
  const queues = table.get('queues', whole(1, routing === 'fanout' ? 1000 : 100_000)) ?? 1;
  const queueArguments = table.get('queue-arguments', amqpArguments) ?? {};
  const consumeArguments = table.get('consume-arguments', amqpArguments) ?? {};
  const flow: Flow = {
    name,
    process: table.get('process', word) ?? 'main',
    protocol: table.get('protocol', oneOf(['0-9-1', '1.0'])) ?? '0-9-1',
    from,
    to: table.get('to', some(broker, 0)) ?? from,
    home: table.get('home', broker) ?? (from[0] as string),
    standby: table.get('standby', broker),
    address: table.get('address', text),
    routing,
    queues,
    bindings: table.get('bindings', whole(1, 1_000_000)) ?? queues,
    size: table.get('size', size(MIN_BODY_BYTES, LARGEST_BODY_BYTES)) ?? 100,
    rate: table.get('rate', rate) ?? 1000,
    inFlight: table.get('in-flight', whole(1, 1_000_000)) ?? 5000,
    backlog: table.get('backlog', whole(0, 100_000_000)) ?? 0,
    persistent,
    confirm: table.get('confirm', yesOrNo) ?? true,
    ack: table.get('ack', oneOf(['each', 'batch', 'auto'])) ?? 'each',
    prefetch: table.get('prefetch', whole(1, 65_535)) ?? 2000,
    copies: table.get('copies', whole(1, 7)),
    rabbitmqQueue:
      table.get('rabbitmq-queue', oneOf(['classic', 'quorum'])) ?? (persistent ? 'quorum' : 'classic'),
    queueArguments,
    consumeArguments,
    deadlineMs: table.get('deadline', time) ?? deadlineOf?.({ ...queueArguments, ...consumeArguments }),
    stopReadingMs: table.get('stop-reading', time),
    mayLose: table.get('may-lose', yesOrNo) ?? false,
  };
  table.end('a flow', 'name');
  check(table, flow);
  return flow;
}

function check(table: ScenarioTable, flow: Flow): void {
  const { routing, queues, bindings, protocol } = flow;
  const hasOneKey = routing === 'fanout' || (routing === 'queue' ? queues : bindings) === 1;
  if (bindings !== queues && routing !== 'topic') table.fail('bindings', 'bindings needs routing = "topic"');
  if (bindings % queues !== 0)
    table.fail('bindings', `bindings must be a multiple of queues, which is ${queues}`);
  if (protocol === '1.0' && !hasOneKey)
    table.fail('protocol', 'an AMQP 1.0 flow publishes to one address: use one queue, or routing = "fanout"');
  if (flow.address !== undefined && (protocol !== '1.0' || queues > 1))
    table.fail('address', 'address needs protocol = "1.0" and one queue');
  if (flow.address !== undefined && flow.standby !== undefined)
    table.fail('standby', 'a flow with an address declares no queue, and so has no standby');
  if (flow.standby !== undefined && (flow.standby === flow.home || queues > 1 || flow.copies === 1))
    table.fail('standby', 'standby needs one queue, with two copies or more and another broker as its home');
  if (flow.backlog > 0 && flow.to.length > 1) table.fail('backlog', 'a flow with a backlog has one consumer');
}
