import { CHANNELS, type Count, type Heard, type Step } from './stage.ts';
import type { Call } from './wire.ts';

export class ChannelView {
  /** Their `basic.consume`, by consumer tag. */
  readonly consumers = new Map<string, Call>();
  /** The tags of its unacknowledged deliveries. */
  held: number[] = [];
  /** The queues that they may be from. */
  readonly sources = new Set<string>();
  /** The consumers that they may have come to, or for a get its queue. */
  readonly takers = new Set<string>();
  prefetch = 0;
  sharedPrefetch = 0;
  /** What awaits the commit. Undefined outside a transaction. */
  uncommitted: Call[] | undefined;
  heldAtCommit: number[] = [];
  /** Whether a queue has gone since one of the publishes that await the commit. */
  outlivedQueue = false;
}

/** What the clients have learnt from RabbitMQ's answers. It steers the choice of steps, and predicts nothing. */
export class View {
  /** The declares that made them, by name. */
  readonly queues = new Map<string, Call>();
  readonly exchanges = new Map<string, Call>();
  readonly bindings: Call[] = [];
  /** The `reply_to` of the messages that were delivered. */
  readonly replyAddresses: string[] = [];
  readonly channels = new Map(CHANNELS.map((name) => [name, new ChannelView()]));

  channel(name: string) {
    return this.channels.get(name)!;
  }

  deadLetters(queue: string) {
    return this.queues.get(queue)?.arguments?.['x-dead-letter-exchange'] !== undefined;
  }

  consumersOf(queue: string): Call[] {
    const all = Array.from(this.channels.values()).flatMap((channel) =>
      Array.from(channel.consumers.values(), (consumer): Call => ({ ...consumer, channel })),
    );
    return all.filter((consumer) => consumer.queue === queue);
  }

  learn({ channel, calls }: Step, heard: readonly Heard[], counts: readonly Count[]) {
    const answer = (method: string) => heard.find((each) => each.call.method === method)?.call;
    for (const call of calls) this.sent(this.channel(channel), call, answer('basic.consume-ok')?.consumer);
    for (const each of heard) this.heard(each, calls.at(-1)!);
    if (calls[0].method === 'connection.drop') this.closeConnection(channel);
    for (const { declare, answers } of counts) {
      const [kind, known] = declare.queue ? ['queue', this.queues] : ['exchange', this.exchanges];
      const name = declare[kind];
      const made = calls.find(({ method }) => method === declare.method);
      const isGone = answers.every(({ code }) => code === 404);
      if (isGone && known === this.queues && known.has(name)) this.queueWent();
      if (isGone) known.delete(name);
      else if (!known.has(name)) known.set(name, { ...made!, [kind]: name, channel });
    }
  }

  private queueWent() {
    for (const channel of this.channels.values())
      if (channel.uncommitted?.some(({ method }) => method === 'basic.publish')) channel.outlivedQueue = true;
  }

  /** If the call was refused, the channel's close undoes this. */
  private sent(channel: ChannelView, call: Call, consumerTag = call.consumer) {
    const { method, tag, multiple } = call;
    const settles = /^basic\.(ack|nack|reject)$/.test(method);
    if (settles)
      channel.held = channel.held.filter((held) => (multiple ? tag > 0 && held > tag : held !== tag));
    if (settles || method === 'basic.publish') channel.uncommitted?.push(call);
    if (method.endsWith('.bind')) this.bindings.push(call);
    if (method.startsWith('basic.recover')) channel.held = [];
    if (method === 'basic.cancel') channel.consumers.delete(call.consumer);
    if (method === 'basic.qos') channel.sharedPrefetch = call.global ? call.count : 0;
    if (method === 'basic.qos' && !call.global) channel.prefetch = call.count;
    if (method === 'basic.get' || method === 'basic.consume') channel.sources.add(call.queue);
    if (method === 'basic.consume')
      channel.consumers.set(consumerTag, { ...call, prefetch: channel.prefetch });
    if (method === 'tx.rollback') channel.held = [...channel.heldAtCommit];
    if (method === 'tx.select' && channel.uncommitted) return;
    if (method.startsWith('tx.')) {
      channel.uncommitted = [];
      channel.outlivedQueue = false;
      channel.heldAtCommit = [...channel.held];
    }
  }

  private heard({ channel: name, call }: Heard, lastCall: Call) {
    if (call.method.startsWith('connection.close')) return this.closeConnection(name);
    if (call.method.startsWith('channel.close')) this.channels.set(name, new ChannelView());
    const channel = this.channel(name);
    if (call.method === 'basic.cancel') channel.consumers.delete(call.consumer);
    if (call.method !== 'basic.deliver' && call.method !== 'basic.get-ok') return;
    if (call.properties.replyTo) this.replyAddresses.push(call.properties.replyTo);
    if ((channel.consumers.get(call.consumer) ?? lastCall).noAck) return;
    if (channel.held.length === 0 && !channel.uncommitted?.length) channel.takers.clear();
    channel.takers.add(call.consumer ?? lastCall.queue);
    channel.held.push(call.tag);
    channel.heldAtCommit.push(call.tag);
  }

  private closeConnection([connection]: string) {
    for (const name of CHANNELS) if (name[0] === connection) this.channels.set(name, new ChannelView());
  }
}
