/** The handlers of the methods that declare, bind, purge and delete exchanges and queues. Each calls the core. */
import type { Table, WireReader } from '../../../codec/amqp091/index.ts';
import type { BindingDeclaration } from '../../../core/index.ts';
import { decode, encode, Method } from '../methods.ts';
import type { ChannelState, Handler } from './channel-state.ts';

async function declareExchange(channel: ChannelState, args: WireReader): Promise<void> {
  const [, name, kind, flags, table] = decode(args, 'u16', 'text', 'text', 'flags', 'table');
  const [passive, durable, autoDelete, internal, noWait] = flags;
  const { client } = channel.host;
  if (passive) await client.checkExchange(name);
  else await client.declareExchange({ name, kind, durable, autoDelete, internal, arguments: table });
  channel.reply(encode(Method.exchangeDeclareOk), noWait);
}

async function deleteExchange(channel: ChannelState, args: WireReader): Promise<void> {
  const [, name, [ifUnused, noWait]] = decode(args, 'u16', 'text', 'flags');
  await channel.host.client.deleteExchange(name, { ifUnused });
  channel.reply(encode(Method.exchangeDeleteOk), noWait);
}

function exchangeBinding(action: 'bind' | 'unbind', ok: number): Handler {
  return async (channel, args) => {
    const fields = decode(args, 'u16', 'text', 'text', 'text', 'flags', 'table');
    const [, destination, source, routingKey, [noWait], table] = fields;
    const { client } = channel.host;
    await client[action]({ source, destination, destinationKind: 'exchange', routingKey, arguments: table });
    channel.reply(encode(ok), noWait);
  };
}

async function declareQueue(channel: ChannelState, args: WireReader): Promise<void> {
  const [, name, flags, table] = decode(args, 'u16', 'text', 'flags', 'table');
  const [passive, durable, exclusive, autoDelete, noWait] = flags;
  const { client } = channel.host;
  const queue = passive
    ? await client.checkQueue(name)
    : await client.declareQueue({ name, durable, exclusive, autoDelete, arguments: table });
  channel.lastQueue = queue.name;
  const reply = encode(Method.queueDeclareOk).shortText(queue.name);
  channel.reply(reply.u32(queue.messages).u32(queue.consumers), noWait);
}

function queueBinding(
  channel: ChannelState,
  [queue, exchange, key]: readonly [string, string, string],
  table: Table,
): BindingDeclaration {
  const destination = channel.queueNamed(queue);
  // When the queue's name is left out, an empty routing key stands for that name too.
  const routingKey = queue === '' && key === '' ? destination : key;
  return { source: exchange, destination, destinationKind: 'queue', routingKey, arguments: table };
}

async function bindQueue(channel: ChannelState, args: WireReader): Promise<void> {
  const fields = decode(args, 'u16', 'text', 'text', 'text', 'flags', 'table');
  const [, queue, exchange, key, [noWait], table] = fields;
  await channel.host.client.bind(queueBinding(channel, [queue, exchange, key], table));
  channel.reply(encode(Method.queueBindOk), noWait);
}

async function unbindQueue(channel: ChannelState, args: WireReader): Promise<void> {
  const [, queue, exchange, key, table] = decode(args, 'u16', 'text', 'text', 'text', 'table');
  await channel.host.client.unbind(queueBinding(channel, [queue, exchange, key], table));
  channel.reply(encode(Method.queueUnbindOk));
}

async function purgeQueue(channel: ChannelState, args: WireReader): Promise<void> {
  const [, name, [noWait]] = decode(args, 'u16', 'text', 'flags');
  const count = await channel.host.client.purgeQueue(channel.queueNamed(name));
  channel.reply(encode(Method.queuePurgeOk).u32(count), noWait);
}

async function deleteQueue(channel: ChannelState, args: WireReader): Promise<void> {
  const [, given, [ifUnused, ifEmpty, noWait]] = decode(args, 'u16', 'text', 'flags');
  const name = channel.queueNamed(given);
  const count = await channel.host.client.deleteQueue(name, { ifUnused, ifEmpty });
  channel.reply(encode(Method.queueDeleteOk).u32(count), noWait);
}

export const DEFINITION_METHODS: readonly (readonly [number, Handler])[] = [
  [Method.exchangeDeclare, declareExchange],
  [Method.exchangeDelete, deleteExchange],
  [Method.exchangeBind, exchangeBinding('bind', Method.exchangeBindOk)],
  [Method.exchangeUnbind, exchangeBinding('unbind', Method.exchangeUnbindOk)],
  [Method.queueDeclare, declareQueue],
  [Method.queueBind, bindQueue],
  [Method.queueUnbind, unbindQueue],
  [Method.queuePurge, purgeQueue],
  [Method.queueDelete, deleteQueue],
];
