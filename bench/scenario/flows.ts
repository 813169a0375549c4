import { LEAST_BODY_BYTES } from '../load/bodies.ts';
import type { Arguments, Flow, Layout } from './scenario.ts';
import { isTable, type Section } from './section.ts';
import { BadValue, oneOf, rate, size, some, text, time, whole, word, yesOrNo } from './units.ts';

const LARGEST_BODY_BYTES = 16 * 1024 * 1024;

function amqpArguments(value: unknown): Arguments {
  const isPlain = (each: unknown): boolean => ['string', 'number', 'boolean'].includes(typeof each);
  if (isTable(value) && Object.values(value).flat().every(isPlain)) return { ...value } as Arguments;
  throw new BadValue(
    'is not a table of arguments: write one such as { x-qos-class = "hard", x-qos-bytes = 200 }',
  );
}

export function readFlow(section: Section, name: string, { brokers }: Layout): Flow {
  const broker = oneOf(brokers);
  const from = section.get('from', some(broker)) ?? brokers.slice(0, 1);
  const persistent = section.get('persistent', yesOrNo) ?? true;
  const routing = section.get('routing', oneOf(['queue', 'fanout', 'topic'])) ?? 'queue';
  const queues = section.get('queues', whole(1, routing === 'fanout' ? 1000 : 100_000)) ?? 1;
  const queueArguments = section.get('queue-arguments', amqpArguments) ?? {};
  const consumeArguments = section.get('consume-arguments', amqpArguments) ?? {};
  const qos = (key: string): number | undefined => {
    const value = Number({ ...queueArguments, ...consumeArguments }[`x-qos-${key}`]);
    return value > 0 ? value : undefined;
  };
  const flow: Flow = {
    name,
    process: section.get('process', word) ?? 'main',
    protocol: section.get('protocol', oneOf(['0-9-1', '1.0'])) ?? '0-9-1',
    from,
    to: section.get('to', some(broker, 0)) ?? from,
    home: section.get('home', broker) ?? (from[0] as string),
    standby: section.get('standby', broker),
    address: section.get('address', text),
    routing,
    queues,
    bindings: section.get('bindings', whole(1, 1_000_000)) ?? queues,
    size: section.get('size', size(LEAST_BODY_BYTES, LARGEST_BODY_BYTES)) ?? 100,
    rate: section.get('rate', rate) ?? 1000,
    inFlight: section.get('in-flight', whole(1, 1_000_000)) ?? 5000,
    backlog: section.get('backlog', whole(0, 100_000_000)) ?? 0,
    persistent,
    confirm: section.get('confirm', yesOrNo) ?? true,
    ack: section.get('ack', oneOf(['each', 'batch', 'auto'])) ?? 'each',
    prefetch: section.get('prefetch', whole(1, 65_535)) ?? 2000,
    copies: section.get('copies', whole(1, 7)),
    rabbitmqQueue:
      section.get('rabbitmq-queue', oneOf(['classic', 'quorum'])) ?? (persistent ? 'quorum' : 'classic'),
    queueArguments,
    consumeArguments,
    deadlineMs: section.get('deadline', time) ?? qos('deadline') ?? qos('period'),
    stopReadingMs: section.get('stop-reading', time),
    mayLose: section.get('may-lose', yesOrNo) ?? false,
  };
  section.end('a flow', 'name');
  check(section, flow);
  return flow;
}

function check(section: Section, flow: Flow): void {
  const { routing, queues, bindings, protocol } = flow;
  const hasOneKey = routing === 'fanout' || (routing === 'queue' ? queues : bindings) === 1;
  if (bindings !== queues && routing !== 'topic')
    section.fail('bindings', 'bindings needs routing = "topic"');
  if (bindings % queues !== 0)
    section.fail('bindings', `bindings must be a multiple of queues, which is ${queues}`);
  if (protocol === '1.0' && !hasOneKey)
    section.fail(
      'protocol',
      'an AMQP 1.0 flow publishes to one address: use one queue, or routing = "fanout"',
    );
  if (flow.address !== undefined && (protocol !== '1.0' || queues > 1))
    section.fail('address', 'address needs protocol = "1.0" and one queue');
  if (flow.address !== undefined && flow.standby !== undefined)
    section.fail('standby', 'a flow with an address declares no queue, and so has no standby');
  if (flow.standby !== undefined && (flow.standby === flow.home || queues > 1 || flow.copies === 1))
    section.fail(
      'standby',
      'standby needs one queue, with two copies or more and another broker as its home',
    );
  if (flow.backlog > 0 && flow.to.length > 1)
    section.fail('backlog', 'a flow with a backlog has one consumer');
}
