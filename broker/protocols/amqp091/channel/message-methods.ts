/** The handlers of the methods for consuming, acknowledging, confirms and transactions. Publishing is in channel.ts. */
import type { Field, WireReader } from '../../../codec/amqp091/index.ts';
import { integerOf, TYPE_NAMES } from '../../../core/index.ts';
import { failedPrecondition, ProtocolError } from '../errors.ts';
import { decode, encode, expectEnd, Method } from '../methods.ts';
import type { ChannelState, Handler } from './channel-state.ts';
import { Confirms } from './confirms.ts';
import { ChannelTransaction } from './transaction.ts';
import type { Outcome } from './unacked.ts';

function qos(channel: ChannelState, args: WireReader): void {
  const [size, count, [global]] = decode(args, 'u32', 'u16', 'flags');
  if (size !== 0) throw new ProtocolError('NOT_IMPLEMENTED', `prefetch_size!=0 (${size})`);
  channel.reply(encode(Method.basicQosOk));
  channel.consumers.setPrefetch(count, global);
}

function consume(channel: ChannelState, args: WireReader): Promise<void> {
  const [, name, tag, flags, table] = decode(args, 'u16', 'text', 'text', 'flags', 'table');
  // The first flag is no-local, which RabbitMQ ignores too.
  const [, noAck, exclusive, noWait] = flags;
  const queue = channel.queueNamed(name);
  const field = table.get('x-priority');
  if (field !== undefined && integerOf(field) === undefined) return refusePriority(channel, queue, field);
  const priority = integerOf(field) ?? 0;
  return channel.consumers.consume({ queue, tag, noAck, noWait, exclusive, priority, arguments: table });
}

/** Refuses a bad `x-priority`. A missing or locked queue is reported in its place, as in RabbitMQ. */
async function refusePriority({ host }: ChannelState, queue: string, field: Field): Promise<never> {
  await host.client.checkQueue(queue);
  const problem = `"expected integer, got ${TYPE_NAMES[field.type]}"`;
  throw failedPrecondition(
    `invalid arg 'x-priority' for queue '${queue}' in vhost '${host.client.vhost}': ${problem}`,
  );
}

async function cancel(channel: ChannelState, args: WireReader): Promise<void> {
  const [tag, [noWait]] = decode(args, 'text', 'flags');
  // With no-wait, the client has forgotten the consumer already.
  if (!noWait) await channel.consumers.catchUp(tag);
  await channel.consumers.cancel(tag);
  channel.reply(encode(Method.basicCancelOk).shortText(tag), noWait);
}

function get(channel: ChannelState, args: WireReader): Promise<void> {
  const [, name, [noAck]] = decode(args, 'u16', 'text', 'flags');
  return channel.consumers.get(channel.queueNamed(name), noAck);
}

/** Makes the handler of `basic.ack`, `basic.reject` or `basic.nack`, which differ in the flags that they have. */
function settling(multipleFlag: number, requeueFlag: number, otherwise: Outcome): Handler {
  return ({ consumers, transaction }, args) => {
    const tag = args.u64();
    const flags = args.u8();
    expectEnd(args);
    const { unacked } = consumers;
    const entries = flags & multipleFlag ? unacked.takeUpTo(tag) : [unacked.takeOne(tag)];
    (transaction ?? consumers).settle(entries, flags & requeueFlag ? 'requeue' : otherwise);
  };
}

function recovering(noWait: boolean): Handler {
  return (channel, args) => {
    const [[requeue]] = decode(args, 'flags');
    if (!requeue) throw new ProtocolError('NOT_IMPLEMENTED', 'requeue=false');
    channel.reply(encode(Method.basicRecoverOk), noWait);
    channel.consumers.requeueAll();
  };
}

function selectConfirms(channel: ChannelState, args: WireReader): void {
  const [[noWait]] = decode(args, 'flags');
  if (channel.transaction !== undefined) {
    throw failedPrecondition('cannot switch from tx to confirm mode');
  }
  channel.publisher.confirms ??= new Confirms(channel.host, channel.id);
  channel.reply(encode(Method.confirmSelectOk), noWait);
}

function selectTransactions(channel: ChannelState, args: WireReader): void {
  expectEnd(args);
  if (channel.publisher.confirms !== undefined) {
    throw failedPrecondition('cannot switch from confirm to tx mode');
  }
  channel.transaction ??= new ChannelTransaction(channel.host, channel.publisher, channel.consumers);
  channel.reply(encode(Method.txSelectOk));
}

function endingTransaction(action: 'commit' | 'rollback', ok: number): Handler {
  return async (channel, args) => {
    expectEnd(args);
    if (channel.transaction === undefined) {
      throw failedPrecondition('channel is not transactional');
    }
    await channel.transaction[action]();
    channel.reply(encode(ok));
  };
}

function flow(channel: ChannelState, args: WireReader): void {
  const [[active]] = decode(args, 'flags');
  if (!active) throw new ProtocolError('NOT_IMPLEMENTED', 'active=false');
  channel.reply(encode(Method.channelFlowOk).u8(1));
}

/** `access.request` is left over from AMQP 0-8. Some clients still ask for a ticket, which is never checked. */
function requestAccess(channel: ChannelState, args: WireReader): void {
  decode(args, 'text', 'flags');
  channel.reply(encode(Method.accessRequestOk).u16(1));
}

export const MESSAGE_METHODS: readonly (readonly [number, Handler])[] = [
  [Method.basicQos, qos],
  [Method.basicConsume, consume],
  [Method.basicCancel, cancel],
  // Some clients answer the broker's `basic.cancel`, although it asks for no answer.
  [Method.basicCancelOk, (_channel, args) => void decode(args, 'text')],
  [Method.basicGet, get],
  [Method.basicAck, settling(1, 0, 'ack')],
  [Method.basicReject, settling(0, 1, 'reject')],
  [Method.basicNack, settling(1, 2, 'reject')],
  [Method.basicRecover, recovering(false)],
  [Method.basicRecoverAsync, recovering(true)],
  [Method.confirmSelect, selectConfirms],
  [Method.txSelect, selectTransactions],
  [Method.txCommit, endingTransaction('commit', Method.txCommitOk)],
  [Method.txRollback, endingTransaction('rollback', Method.txRollbackOk)],
  [Method.channelFlow, flow],
  [Method.accessRequest, requestAccess],
];
