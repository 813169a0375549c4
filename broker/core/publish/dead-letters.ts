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

/** A message's history of deaths has one entry for each queue and reason, and forgets the oldest beyond this. */
const MAX_DEATHS = 100;
/** The CC keys kept in one entry. With more, a full history could outgrow what a link carries and a reader allows. */
const MAX_RECORDED_COPIES = 64;

/** How often an at-least-once dead letter that found no place is offered again. */
const RETRY_MS = 1000;

interface DeadLetter {
  readonly message: Message;
  /** The message with its BCC keys, as queues store it. */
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
  nowMs: number,
): DeadLetter {
  const message = withoutBlindKeys(stored);
  const earlier = deathsOf(message);
  // The CC header stays when a death replaces the routing key, but from then on it no longer routes.
  const hasOwnKey = earlier.every(({ routingKeys }) => routingKeys[0] === message.routingKey);
  const copies = (hasOwnKey && carbonCopies(message)?.keys) || [];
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
  const { format, persistent, priority, body } = message;
  const [routingKey, properties] = [key ?? message.routingKey, deadProperties(message, deaths, changes)];
  const dead = new Message(format, exchange, routingKey, persistent, priority, NO_TTL, properties, body);
  if (key !== undefined) return { message: dead, stored: dead, moreKeys: [], deaths };
  const blind = blindKeysOf(stored);
  return { message: dead, stored: withBlindKeys(dead, blind), moreKeys: [...copies, ...blind], deaths };
}

/** A message that has died. Its queue keeps it until the receipt is settled. */
interface Pending extends DeadMessage {
  readonly source: QueueRecord;
  /** The source queue's epoch when the message died. After a change of home, the new home starts over. */
  readonly epoch: number;
  /** The keys of the queues that have it, so that a retry doesn't give it to them again. */
  readonly taken: Set<string>;
}

/** A dead message together with the dead letter that has been made from it. */
interface Attempt extends Pending {
  readonly letter: DeadLetter;
  /** The source queue's arguments from which the dead letter was made. */
  readonly table: Table;
}

/** Publishes the rejected, expired and dropped messages of the queues at home here to their dead-letter exchanges. */
export class DeadLetterPublisher {
  /** The queues whose dropped messages have been logged, which is done once. */
  private readonly warned = new WeakSet<QueueDefinition>();

  /** This is bounded, since each home limits how many of its dead messages are on their way. */
  private readonly retries: Attempt[] = [];
  /** For each queue whose next dead letter waits for a router, that letter and those behind it, to keep their order. */
  private readonly held = new Map<QueueRecord, Attempt[]>();
  private timer: Timer | undefined;
  private stopped = false;

  constructor(private readonly parts: Omit<PublisherParts, 'hooks'> & { readonly policies: Policies }) {}

  publish(source: QueueRecord, dead: DeadMessage): void {
    this.address({ ...dead, source, epoch: source.placement.epoch, taken: new Set() });
  }

  stop(): void {
    this.stopped = true;
    this.timer?.cancel();
  }

  private address(pending: Pending): void {
    const { source, message, reason, receipt } = pending;
    const table = this.parts.policies.queueArguments(source.definition);
    const exchange = textOf(table.get(DEAD_LETTER_EXCHANGE));
    if (exchange === undefined) return receipt.settled(true);
    const key = textOf(table.get(DEAD_LETTER_KEY));
    const queue = source.definition.name;
    let letter: DeadLetter;
    try {
      // The wall clock is only shown to consumers. Nothing is decided by it.
      const { wallClock = Date.now } = this.parts.runtime;
      letter = deadLetter(message, { queue, reason }, exchange, key, wallClock());
    } catch (error) {
      // Without a history nothing would end a cycle. The message stays in its queue, and the next home tries again.
      const fields = { queue, cause: messageOf(error) };
      return this.parts.runtime.log.error(fields, "a dead message's history couldn't be written");
    }
    this.route({ ...pending, letter, table });
  }

  /** The dead letter is made anew if a policy has changed where it is to go. */
  private retry(attempt: Attempt): void {
    if (attempt.table === this.parts.policies.queueArguments(attempt.source.definition)) this.route(attempt);
    else this.address(attempt);
  }

  private route(attempt: Attempt): void {
    const { tables, walk, negativeCache } = this.parts;
    if (this.held.get(attempt.source)?.push(attempt)) return;
    const source = attempt.source.definition;
    const { message, moreKeys, deaths } = attempt.letter;
    const graph = tables.graph(source.vhost);
    const exchange = graph.exchanges.get(message.exchange);
    if (exchange?.definition === undefined || isEventsExchange(source.vhost, message.exchange)) {
      if (!this.isAtLeastOnce(source)) this.warn(source, 'its dead-letter exchange does not exist');
      return this.failed(attempt);
    }
    walk.run(graph, exchange, message, moreKeys);
    const asking = walk.unknownQueues && negativeCache.ask('queue', source.vhost, walk.unknownQueues);
    const waiting = walk.waiting ?? asking;
    if (waiting !== undefined) return this.hold(attempt, waiting);
    const reached = walk.reached();
    if (reached.length === 0) return this.failed(attempt);
    const targets = reached.filter(({ definition }) => !wouldCycle(deaths, definition.name));
    if (targets.length < reached.length) this.warn(source, 'they would go round in a cycle');
    const lacking = targets.filter(({ key }) => !attempt.taken.has(key));
    this.send(attempt, lacking);
  }

  private hold(attempt: Attempt, until: Promise<void>): void {
    const attempts = [attempt];
    this.held.set(attempt.source, attempts);
    const release = (next: (attempt: Attempt) => void): void => {
      this.held.delete(attempt.source);
      if (!this.stopped) for (const each of attempts) next(each);
    };
    until.then(
      () => release((each) => this.route(each)),
      () => release((each) => this.failed(each)),
    );
  }

  private send(attempt: Attempt, targets: readonly QueueRecord[]): void {
    if (targets.length === 0) return attempt.receipt.settled(true);
    const all = receiptForEach(
      { settled: (stored) => (stored ? attempt.receipt.settled(true) : this.failed(attempt)) },
      targets.length,
    );
    for (const target of targets) {
      const settled = (stored: boolean): void => {
        if (stored) attempt.taken.add(target.key);
        all.settled(stored);
      };
      this.parts.federation.queue(target).publish(attempt.letter.stored, { settled }, attempt.isRepeat);
    }
  }

  /** As in RabbitMQ, at-least-once needs a queue that refuses publishes when it is full. */
  private isAtLeastOnce(source: QueueDefinition): boolean {
    const table = this.parts.policies.queueArguments(source);
    return (
      textOf(table.get('x-dead-letter-strategy')) === 'at-least-once' &&
      textOf(table.get('x-overflow')) === 'reject-publish'
    );
  }

  private failed(attempt: Attempt): void {
    const { source, epoch, receipt } = attempt;
    const { vhost, name } = source.definition;
    const isCurrent =
      this.parts.federation.catalog.queues.get(vhost, name) === source && source.placement.epoch === epoch;
    if (!this.isAtLeastOnce(source.definition)) return receipt.settled(false);
    // The message stays unsettled, so the queue's next home sends it.
    if (!isCurrent || this.stopped) return;
    this.retries.push(attempt);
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
