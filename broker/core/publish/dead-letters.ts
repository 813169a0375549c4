import { messageOf, type Timer } from '../../../runtime/index.ts';
import { type Death, deadProperties, deathsOf, fitsShortText, textField } from '../../codec/convert/index.ts';
import type { DeadMessage, QueueDefinition, QueueRecord } from '../../federation/index.ts';
import { Message, NO_TTL } from '../../model/index.ts';
import type { Field, Table } from '../../codec/amqp091/index.ts';
import { textOf } from '../fields.ts';
import { isEventsExchange } from '../names.ts';
import type { Policies } from '../policies/index.ts';
import { DEAD_LETTER_EXCHANGE, DEAD_LETTER_KEY } from '../queue-arguments.ts';
import { blindKeysOf, carbonCopies, withBlindKeys, withoutBlindKeys } from '../routing/index.ts';
import { type PublisherParts, receiptForEach } from './publisher.ts';

/** A history has one entry for each queue and reason, and forgets the oldest beyond this. */
const MAX_DEATHS = 100;
/** Of an entry. With more, a full history could outgrow what a link carries and what a reader allows. */
const MAX_RECORDED_COPIES = 64;

/** How often an at-least-once dead letter that found no place is offered again. */
const RETRY_MS = 1000;

interface DeadLetter {
  readonly message: Message;
  /** The same, as queues keep it. */
  readonly stored: Message;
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
  stored: Message,
  { queue, reason }: Pick<Death, 'queue' | 'reason'>,
  exchange: string,
  key: string | undefined,
): DeadLetter {
  const message = withoutBlindKeys(stored);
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
    routingKeys: [message.routingKey, ...copies.filter(fitsShortText).slice(0, MAX_RECORDED_COPIES)],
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
  if (key !== undefined) return { message: dead, stored: dead, moreKeys: [], deaths };
  const blindKeys = blindKeysOf(stored);
  return {
    message: dead,
    stored: withBlindKeys(dead, blindKeys),
    moreKeys: [...copies, ...blindKeys],
    deaths,
  };
}

/** A message that has died, and that its queue keeps until the receipt is told. */
interface Dead extends DeadMessage {
  readonly source: QueueRecord;
  /** The source's epoch when it died. The next home starts over. */
  readonly epoch: number;
  /** The keys of the queues that have it, so that a retry doesn't give it to them again. */
  readonly taken: Set<string>;
}

/** Its dead letter, on its way. */
interface Errand extends Dead {
  readonly letter: DeadLetter;
  /** The source's arguments that addressed it. */
  readonly table: Table;
}

/** Publishes the dead messages of the queues that are at home here. */
export class DeadLetters {
  /** The queues whose dropped messages have been logged, which is done once. */
  private readonly warned = new WeakSet<QueueDefinition>();

  /** No more than the homes have on their way, which they bound. */
  private readonly retries: Errand[] = [];
  /** For each queue whose next dead letter waits to be routed, that one and those behind it. */
  private readonly held = new Map<QueueRecord, Errand[]>();
  private timer: Timer | undefined;
  private stopped = false;

  constructor(private readonly parts: Omit<PublisherParts, 'hooks'> & { readonly policies: Policies }) {}

  publish(source: QueueRecord, { message, reason, isRepeat, receipt }: DeadMessage): void {
    const { epoch } = source.placement;
    this.address({ source, epoch, message, reason, isRepeat, receipt, taken: new Set() });
  }

  stop(): void {
    this.stopped = true;
    this.timer?.cancel();
  }

  private address({ source, epoch, message, reason, isRepeat, receipt, taken }: Dead): void {
    const table = this.parts.policies.queueArguments(source.definition);
    const exchange = textOf(table.get(DEAD_LETTER_EXCHANGE));
    if (exchange === undefined) return receipt.settled(true);
    const key = textOf(table.get(DEAD_LETTER_KEY));
    const queue = source.definition.name;
    let letter: DeadLetter;
    try {
      letter = deadLetter(message, { queue, reason }, exchange, key);
    } catch (error) {
      // Without a history nothing would end a cycle. It stays in the queue's copies, and the next home tries again.
      this.parts.runtime.log.error(
        { queue, cause: messageOf(error) },
        "a dead message's history couldn't be written",
      );
      return;
    }
    this.route({ source, epoch, message, reason, isRepeat, receipt, taken, letter, table });
  }

  /** A policy may have changed where it is to go. */
  private retry(errand: Errand): void {
    if (errand.table === this.parts.policies.queueArguments(errand.source.definition)) this.route(errand);
    else this.address(errand);
  }

  private route(errand: Errand): void {
    const { tables, walk, negativeCache } = this.parts;
    if (this.held.get(errand.source)?.push(errand)) return;
    const source = errand.source.definition;
    const { message, moreKeys, deaths } = errand.letter;
    const graph = tables.graph(source.vhost);
    const exchange = graph.exchanges.get(message.exchange);
    if (exchange?.definition === undefined || isEventsExchange(source.vhost, message.exchange)) {
      if (!this.insists(source)) this.warn(source, 'its dead-letter exchange does not exist');
      return this.failed(errand);
    }
    walk.run(graph, exchange, message, moreKeys);
    const asking = walk.unknownQueues && negativeCache.ask('queue', source.vhost, walk.unknownQueues);
    const waiting = walk.waiting ?? asking;
    if (waiting !== undefined) return this.hold(errand, waiting);
    const reached = walk.reached();
    if (reached.length === 0) return this.failed(errand);
    const targets = reached.filter(({ definition }) => !wouldCycle(deaths, definition.name));
    if (targets.length < reached.length) this.warn(source, 'they would go round in a cycle');
    this.send(
      errand,
      targets.filter(({ key }) => !errand.taken.has(key)),
    );
  }

  private hold(errand: Errand, until: Promise<void>): void {
    const errands = [errand];
    this.held.set(errand.source, errands);
    const release = (next: (errand: Errand) => void): void => {
      this.held.delete(errand.source);
      if (!this.stopped) for (const each of errands) next(each);
    };
    until.then(
      () => release((each) => this.route(each)),
      () => release((each) => this.failed(each)),
    );
  }

  private send(errand: Errand, targets: readonly QueueRecord[]): void {
    if (targets.length === 0) return errand.receipt.settled(true);
    const all = receiptForEach(
      { settled: (stored) => (stored ? errand.receipt.settled(true) : this.failed(errand)) },
      targets.length,
    );
    for (const target of targets) {
      const settled = (stored: boolean): void => {
        if (stored) errand.taken.add(target.key);
        all.settled(stored);
      };
      this.parts.federation.queue(target).publish(errand.letter.stored, { settled }, errand.isRepeat);
    }
  }

  /** As in RabbitMQ, at-least-once needs a queue that refuses publishes when it is full. */
  private insists(source: QueueDefinition): boolean {
    const table = this.parts.policies.queueArguments(source);
    return (
      textOf(table.get('x-dead-letter-strategy')) === 'at-least-once' &&
      textOf(table.get('x-overflow')) === 'reject-publish'
    );
  }

  private failed(errand: Errand): void {
    const { source, epoch, receipt } = errand;
    const { vhost, name } = source.definition;
    const isCurrent =
      this.parts.federation.catalog.queues.get(vhost, name) === source && source.placement.epoch === epoch;
    if (!this.insists(source.definition)) return receipt.settled(false);
    // Left unsettled, it is the next home's to send.
    if (!isCurrent || this.stopped) return;
    this.retries.push(errand);
    this.timer ??= this.parts.runtime.clock.after(RETRY_MS, () => {
      this.timer = undefined;
      for (const each of this.retries.splice(0)) this.retry(each);
    });
  }

  private warn(source: QueueDefinition, reason: string): void {
    if (this.warned.has(source)) return;
    this.warned.add(source);
    const { vhost, name: queue } = source;
    this.parts.runtime.log.warn({ vhost, queue, reason }, "dropping a queue's dead messages");
  }
}
