import { type Death, deadProperties, deathsOf, textField } from '../convert/index.ts';
import type { DeathReason, QueueDefinition, QueueRecord, Receipt } from '../federation/index.ts';
import { Message, NO_TTL } from '../model/index.ts';
import type { Field } from '../table/index.ts';
import type { Context } from './context.ts';
import { textOf } from './fields.ts';
import { isEventsExchange } from './names.ts';
import { receiptForEach } from './publisher.ts';
import { DEAD_LETTER_EXCHANGE, DEAD_LETTER_KEY } from './queue-arguments.ts';
import { carbonCopies } from './routing/carbon-copies.ts';

/** A history has one entry for each queue and reason, and forgets the oldest beyond this. */
const MAX_DEATHS = 100;

interface DeadLetter {
  readonly message: Message;
  readonly moreKeys: readonly string[];
  readonly deaths: readonly Death[];
}

function withDeath(deaths: readonly Death[], death: Death): Death[] {
  const same = deaths.find(({ queue, reason }) => queue === death.queue && reason === death.reason);
  const latest = same ? { ...same, count: same.count + 1, lastMs: death.lastMs } : death;
  return [latest, ...deaths.filter((each) => each !== same)].slice(0, MAX_DEATHS);
}

/** Whether the message has died in the queue, and no consumer has rejected it there or since. */
function wouldCycle(deaths: readonly Death[], queue: string): boolean {
  for (const death of deaths) {
    if (death.reason === 'rejected') return false;
    if (death.queue === queue) return true;
  }
  return deaths.length === MAX_DEATHS;
}

function deadLetter(
  message: Message,
  { queue, reason }: Pick<Death, 'queue' | 'reason'>,
  exchange: string,
  key: string | undefined,
): DeadLetter {
  const earlier = deathsOf(message);
  // The header stays when a death replaces the routing key, but it routes no more.
  const hasOwnKey = earlier.every(({ routingKeys }) => routingKeys[0] === message.routingKey);
  const copies = (hasOwnKey && carbonCopies(message)?.keys) || [];
  // Only shown to consumers: nothing is decided by it.
  const nowMs = Date.now();
  const deaths = withDeath(earlier, {
    queue,
    reason,
    count: 1,
    firstMs: nowMs,
    lastMs: nowMs,
    exchange: message.exchange,
    routingKeys: [message.routingKey, ...copies],
    ttlMs: message.ttlMs === NO_TTL ? undefined : message.ttlMs,
  });
  const changes = new Map<string, Field | undefined>();
  for (const which of earlier.length === 0 ? ['first', 'last'] : ['last']) {
    changes.set(`x-${which}-death-exchange`, textField(message.exchange));
    changes.set(`x-${which}-death-queue`, textField(queue));
    changes.set(`x-${which}-death-reason`, textField(reason));
  }
  const { format, routingKey, persistent, priority, body } = message;
  const properties = deadProperties(message, deaths, changes);
  const dead = new Message(
    format,
    exchange,
    key ?? routingKey,
    persistent,
    priority,
    NO_TTL,
    properties,
    body,
  );
  return { message: dead, moreKeys: key === undefined ? copies : [], deaths };
}

/** Publishes the dead messages of the queues that are at home here. */
export class DeadLetters {
  /** The queues whose dropped messages have been logged, which is done once. */
  private readonly warned = new WeakSet<QueueDefinition>();

  constructor(private readonly context: Context) {}

  publish({ definition }: QueueRecord, message: Message, reason: DeathReason, receipt: Receipt): void {
    const table = this.context.argumentsInForce(definition);
    const exchange = textOf(table.get(DEAD_LETTER_EXCHANGE));
    if (exchange === undefined) return receipt.settled(true);
    const key = textOf(table.get(DEAD_LETTER_KEY));
    this.route(definition, deadLetter(message, { queue: definition.name, reason }, exchange, key), receipt);
  }

  private route(source: QueueDefinition, letter: DeadLetter, receipt: Receipt): void {
    const { tables, walk, misses, federation } = this.context;
    const { message, moreKeys, deaths } = letter;
    const graph = tables.graph(source.vhost);
    const exchange = graph.exchanges.get(message.exchange);
    if (exchange?.definition === undefined || isEventsExchange(source.vhost, message.exchange)) {
      this.warn(source, 'its dead-letter exchange does not exist');
      return receipt.settled(true);
    }
    walk.run(graph, exchange, message, moreKeys);
    const asking = walk.unknownQueues && misses.ask('queue', source.vhost, walk.unknownQueues);
    if (asking !== undefined) return void asking.then(() => this.route(source, letter, receipt));
    const reached = walk.queues.slice(0, walk.count);
    const targets = reached.filter(({ definition }) => !wouldCycle(deaths, definition.name));
    if (targets.length < reached.length) this.warn(source, 'they would go round in a cycle');
    if (targets.length === 0) return receipt.settled(true);
    const each = receiptForEach(receipt, targets.length);
    for (const target of targets) federation.queue(target).publish(message, each);
  }

  private warn(source: QueueDefinition, reason: string): void {
    if (this.warned.has(source)) return;
    this.warned.add(source);
    const { vhost, name: queue } = source;
    this.context.runtime.log.warn({ vhost, queue, reason }, "dropping a queue's dead messages");
  }
}
