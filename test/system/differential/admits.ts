/** Which steps have one right answer: RabbitMQ's isn't the outcome of a race, and oigy doesn't differ on purpose. */
import type { Step } from './stage.ts';
import type { ChannelView, View } from './view.ts';
import type { Call } from './wire.ts';

const isBusy = (channel: ChannelView) =>
  channel.consumers.size + channel.held.length + (channel.uncommitted?.length ?? 0) > 0;
const priorityOf = (consumer: Call) => consumer.arguments?.['x-priority'] ?? 0;

function endsConnection(call: Call, channel: ChannelView) {
  if (call.method === 'basic.consume') return channel.consumers.has(call.consumer);
  if (call.method === 'basic.qos') return call.size > 0;
  if (call.method.startsWith('basic.recover')) return !call.requeue;
  return /^connection\.|^channel\.flow/.test(call.method) || call.immediate;
}

function mayCompete(a: Call, b: Call) {
  const areEqual = priorityOf(a) === priorityOf(b);
  // RabbitMQ frees a channel's shared prefetch in a process of its own, which races with the queue.
  if (a.channel.sharedPrefetch + b.channel.sharedPrefetch > 0) return a.channel === b.channel && !areEqual;
  // Equals take turns. Where one that was full comes back into the round is up to the broker.
  return !areEqual || a.prefetch + b.prefetch === 0;
}

function admitsConsumer(view: View, channel: ChannelView, call: Call) {
  // Two queues that deliver to one channel race for its delivery tags.
  if (Array.from(channel.consumers.values()).some(({ queue }) => queue !== call.queue)) return false;
  if (view.queues.get(call.queue)?.arguments?.['x-single-active-consumer']) return true;
  const own = { ...call, channel, prefetch: channel.prefetch };
  return view.consumersOf(call.queue).every((other) => mayCompete(own, other));
}

/** RabbitMQ's quorum queues redeliver in the order of return, and oigy in the order of publishing. */
function keepsOneInHand(view: View, channel: ChannelView, call: Call) {
  if (view.queues.get(call.queue)?.arguments?.['x-queue-type'] !== 'quorum') return true;
  const holds = Array.from(view.channels.values()).some(
    ({ held, sources }) => held.length > 0 && sources.has(call.queue),
  );
  if (holds || view.consumersOf(call.queue).length > 0) return false;
  return call.method === 'basic.get' || call.noAck || channel.prefetch === 1;
}

/** RabbitMQ settles for one consumer at a time, in no set order, and a commit's parts overtake each other. */
function settlesInOnePiece(view: View, channel: ChannelView, { method, multiple, requeue }: Call) {
  const hasConsumers = Array.from(view.channels.values()).some(({ consumers }) => consumers.size > 0);
  if (method === 'tx.commit') {
    const parts = channel.uncommitted ?? [];
    return !hasConsumers || parts.length < 2 || parts.every((part) => part.method === 'basic.publish');
  }
  if (!multiple && !method.startsWith('basic.recover')) return true;
  // oigy dead-letters what is rejected at once in each publisher's order.
  const deadLetters = Array.from(channel.sources).some((queue) => view.deadLetters(queue));
  if (deadLetters && method === 'basic.nack' && !requeue) return channel.held.length < 2;
  return channel.takers.size < 2 || (method === 'basic.ack' && !hasConsumers && !channel.uncommitted);
}

function admitsCall(view: View, name: string, call: Call) {
  const channel = view.channel(name);
  const all = Array.from(view.channels);
  if (endsConnection(call, channel)) {
    // The channels of a connection close in any order.
    const own = all.filter(([other, each]) => other[0] === name[0] && isBusy(each));
    if (own.length > 1) return false;
  }
  if (!settlesInOnePiece(view, channel, call)) return false;
  // RabbitMQ may free a shared prefetch before the message is back in its queue, and deliver the next one first.
  if (call.requeue && channel.sharedPrefetch > 0 && channel.consumers.size > 0) return false;
  // RabbitMQ fails on a reply address that it didn't make, and doesn't find the asking channel's own.
  if (call.queue?.startsWith('amq.rabbitmq.reply-to.'))
    return view.replyAddresses.includes(call.queue) && channel.consumers.size === 0;
  // RabbitMQ is late to notice an expired message that its priority took to the head.
  if (call.properties?.expiration === '0')
    return view.queues.get(call.key)?.arguments?.['x-max-priority'] === undefined;
  // RabbitMQ may end the connection with 506 for a commit to a queue that has gone.
  if (call.method === 'tx.commit' && channel.outlivedQueue) return false;
  // oigy applies a new prefetch to the consumers that exist.
  if (call.method === 'basic.qos' && !call.global) return channel.consumers.size === 0;
  // RabbitMQ starts a shared prefetch from all that the channel holds, gets too.
  if (call.method === 'basic.qos' && channel.held.length + (channel.uncommitted?.length ?? 0) > 0)
    return false;
  if (call.method === 'basic.qos')
    return Array.from(channel.consumers.values()).every(({ queue }) => view.consumersOf(queue).length === 1);
  if (/^basic\.(get|consume)/.test(call.method) && !keepsOneInHand(view, channel, call)) return false;
  return call.method !== 'basic.consume' || admitsConsumer(view, channel, call);
}

export function admits(view: View, { channel, calls }: Step): boolean {
  return calls.every((call) => admitsCall(view, channel, call));
}
