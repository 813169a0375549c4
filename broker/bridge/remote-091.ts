/** The other broker's end of a bridge over AMQP 0-9-1. */
import { type ChannelModel, type ConsumeMessage, connect, type Options } from 'amqplib';
import { messageOf } from '../../runtime/index.ts';
import { toAmqp091 } from '../convert/index.ts';
import { Message, MessageFormat, NO_TTL } from '../model/index.ts';
import { decodeProperties, encodeProperties, type Properties } from '../table/index.ts';
import {
  type Attempt,
  CLOSE_MS,
  CONNECT_MS,
  HEARTBEAT_MS,
  loginOf,
  type Node,
  type Outcome,
  type Outlet,
  type Remote,
  type Taken,
} from './ends.ts';
import { plainTable, tableFrom } from './plain-tables.ts';

const NOT_FOUND = 404;
const PRECONDITION_FAILED = 406;

const codeOf = (error: unknown): unknown => (error as { code?: unknown }).code;

async function open({ url, ca }: Remote, name: string, attempt: Attempt): Promise<ChannelModel> {
  const { isSecure, host: hostname, vhost, ...login } = loginOf(url);
  const where = {
    ...login,
    protocol: isSecure ? 'amqps' : 'amqp',
    hostname,
    vhost: encodeURIComponent(vhost),
  };
  const closing = new AbortController();
  attempt.onEnd(() => void setTimeout(() => closing.abort(), CLOSE_MS).unref());
  const clientProperties = { connection_name: name };
  const options = {
    ...(ca && { ca }),
    noDelay: true,
    timeout: CONNECT_MS,
    signal: closing.signal,
    clientProperties,
  };
  const connection = await connect({ ...where, heartbeat: HEARTBEAT_MS / 1000 }, options);
  connection.on('error', (error) => attempt.fail(error));
  connection.on('close', (error?: Error) => attempt.fail(error ?? new Error('the connection was closed')));
  attempt.onEnd(() => void connection.close().catch(() => {}));
  return connection;
}

/** A queue that exists is taken as it is. A failed check costs its channel. */
async function ensureQueue(connection: ChannelModel, queue: string): Promise<void> {
  const channel = async (): ReturnType<ChannelModel['createChannel']> =>
    (await connection.createChannel()).on('error', () => {});
  try {
    await (await channel()).checkQueue(queue);
  } catch (error) {
    if (codeOf(error) !== NOT_FOUND) throw error;
    await (await channel()).assertQueue(queue, { durable: true });
  }
}

function messageFrom({ fields, properties: given, content }: ConsumeMessage): Message {
  const { headers, timestamp } = given as { headers?: object; timestamp?: number };
  const properties: Properties = {
    ...(given as Properties),
    headers: headers && tableFrom(headers),
    timestamp: timestamp === undefined ? undefined : BigInt(timestamp),
  };
  const { deliveryMode, priority = 0, expiration = '' } = properties;
  const ttlMs = /^\d{1,12}$/.test(expiration) ? Number(expiration) : NO_TTL;
  const { exchange, routingKey } = fields;
  const encoded = encodeProperties(properties);
  return new Message(
    MessageFormat.amqp091,
    exchange,
    routingKey,
    deliveryMode === 2,
    priority,
    ttlMs,
    encoded,
    content,
  );
}

export async function inlet(
  remote: Remote,
  { queue = '', exchange, routingKeys, formerBindings = [] }: Node,
  name: string,
  attempt: Attempt,
  take: (taken: Taken) => void,
): Promise<void> {
  const connection = await open(remote, name, attempt);
  await ensureQueue(connection, queue);
  const channel = (await connection.createChannel()).on('error', (error) => attempt.fail(error));
  if (exchange !== undefined) for (const key of routingKeys) await channel.bindQueue(queue, exchange, key);
  for (const former of formerBindings) await channel.unbindQueue(queue, former.exchange, former.key);
  await channel.prefetch(attempt.window);
  await channel.consume(queue, (delivery) => {
    try {
      if (delivery === null) throw new Error(`the other broker cancelled the consumer of ${queue}`);
      take({ message: messageFrom(delivery), settle: () => channel.ack(delivery) });
    } catch (error) {
      attempt.fail(error);
    }
  });
}

export async function outlet(
  remote: Remote,
  { queue, exchange = '' }: Node,
  name: string,
  attempt: Attempt,
): Promise<Outlet> {
  const connection = await open(remote, name, attempt);
  connection.on('blocked', (reason) => attempt.blocked(`the other broker blocks publishers: ${reason}`));
  connection.on('unblocked', () => attempt.blocked(undefined));
  if (queue !== undefined) await ensureQueue(connection, queue);
  const channel = await connection.createConfirmChannel();
  channel.on('error', (error) => attempt.fail(error, codeOf(error) === PRECONDITION_FAILED));
  // It comes before the confirm, which then counts for nothing.
  channel.on('return', () => attempt.fail(new Error(`the queue ${queue} is gone from the other broker`)));
  if (queue === undefined) await channel.checkExchange(exchange);
  return (message, routingKey) =>
    new Promise<Outcome>((resolve) => {
      // An error is a nack, or the end of the channel, after which no outcome matters.
      const confirmed = (error: unknown): void => resolve(error ? 'full' : 'confirmed');
      try {
        const { properties, body } = toAmqp091(message);
        const { headers, timestamp, ...others } = decodeProperties(properties);
        const options = {
          ...others,
          timestamp: timestamp === undefined ? undefined : Number(timestamp),
          headers: headers && plainTable(headers),
          mandatory: queue !== undefined,
        };
        channel.publish(exchange, queue ?? routingKey, body, options as Options.Publish, confirmed);
      } catch (error) {
        if ((error as Error).name === 'IllegalOperationError') attempt.fail(error);
        else resolve({ refused: messageOf(error) });
      }
    });
}
