/**
 * Store and forward. An outbox is a hidden queue in which publishes wait for a queue whose home is far. It is copied and
 * recovered within the publisher's site like any queue, and its home forwards the messages with the ids that they have.
 * An outbox for messages that need only one copy has an `owner`: it stays on that broker, which alone knows of it.
 */
import type { QueueDefinition, QueueSettings } from './definitions.ts';

/** The settings of an outbox whose queue is unknown here. It keeps all that it has. */
export const KEEP_ALL: QueueSettings = { copies: 2, minCopies: 1, minCopiesAlone: 1, pauseInMinority: false };

const known = new WeakMap<QueueSettings, QueueSettings>();

/** An outbox keeps as many copies as its queue, and obeys its TTL, its `drop-head` limits and its priorities. */
export function outboxSettings(queue: QueueSettings): QueueSettings {
  const { copies, minCopies, minCopiesAlone, isQuorum, maxPriority, highPriorityFrom } = queue;
  const { messageTtlMs, maxLength, maxBytes, deadLetters, copiesTransient } = queue;
  const settings = known.get(queue) ?? {
    ...{ copies, minCopies, minCopiesAlone, isQuorum, maxPriority, highPriorityFrom, copiesTransient },
    ...{ messageTtlMs, deadLetters, pauseInMinority: false },
    ...(dropsHead(queue) && { maxLength, maxBytes }),
  };
  known.set(queue, settings);
  return settings;
}

function dropsHead({ overflow = 'drop-head' }: QueueSettings): boolean {
  return overflow === 'drop-head';
}

/** Whether a publish can be confirmed without the home's answer, by a site that has so many brokers. */
export function isForwardable(queue: QueueSettings, brokers: number): boolean {
  const mayRefuse = !dropsHead(queue) && (queue.maxLength ?? queue.maxBytes) !== undefined;
  return !mayRefuse && queue.minCopies <= brokers && (!queue.extended || queue.isForwardable === true);
}

export function needsOneCopy({ durable, owner }: QueueDefinition, { copies }: QueueSettings): boolean {
  return owner !== undefined || (!durable && copies === 1);
}
