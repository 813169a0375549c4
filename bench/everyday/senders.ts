/** The ways in which applications publish. */
import { once } from 'node:events';
import type { Channel, ChannelModel, ConfirmChannel, Options } from 'amqplib';
import rhea, { type Delivery, type EventContext } from 'rhea';
import { connect091, connect10 } from '../load/index.ts';
import type { Address } from './routes.ts';
import { demand, type Stage } from './stage.ts';

/** The ids of tx.select and tx.commit. Each one's answer has the next id. */
const TX_SELECT = (90 << 16) | 10;
const TX_COMMIT = (90 << 16) | 20;

export interface Outgoing {
  readonly address: Address;
  readonly persistent: boolean;
  /** The buffer is shared, so it must be encoded before the next call. */
  body(): Buffer;
}

/** Connects one publisher. Its function resolves once the application would take the message as sent. */
export type Sender = (stage: Stage) => Promise<(message: Outgoing) => Promise<unknown> | undefined>;

function publishing(message: Outgoing): [string, string, Buffer, Options.Publish] {
  const { exchange, key, properties } = message.address;
  return [exchange, key, message.body(), { ...properties, persistent: message.persistent }];
}

function confirm(channel: ConfirmChannel, message: Outgoing): Promise<void> {
  return new Promise((resolve, reject) => {
    channel.publish(...publishing(message), (error) => (error ? reject(error as Error) : resolve()));
  });
}

async function onNewChannel(stage: Stage, model: ChannelModel, message: Outgoing): Promise<void> {
  const channel = await model.createConfirmChannel();
  await confirm(channel.on('error', stage.fail), message);
  await channel.close();
}

/** amqplib has no methods for transactions, so this uses the call that its own methods are built on. */
function call(channel: Channel, method: number): Promise<unknown> {
  type Internals = { rpc(method: number, fields: object, answer: number): Promise<unknown> };
  return (channel as unknown as Internals).rpc(method, {}, method + 1);
}

export const unconfirmed: Sender = async (stage) => {
  const channel = await stage.channel('publisher');
  return (message) => void channel.publish(...publishing(message));
};

export const confirmed: Sender = async (stage) => {
  const channel = await stage.confirmChannel('publisher');
  return (message) => confirm(channel, message);
};

/** One transaction takes all that is published in the same turn of the event loop. */
export const transactional: Sender = async (stage) => {
  const channel = await stage.channel('publisher');
  await call(channel, TX_SELECT);
  let committed: Promise<unknown> | undefined;
  return (message) => {
    channel.publish(...publishing(message));
    return (committed ??= new Promise(setImmediate).then(() => {
      committed = undefined;
      return call(channel, TX_COMMIT);
    }));
  };
};

export const channelForEach: Sender = async (stage) => {
  const model = await stage.connection('publisher');
  return (message) => onNewChannel(stage, model, message);
};

export const connectionForEach: Sender = async (stage) => async (message) => {
  const { model } = await connect091(stage.broker('publisher').amqpUrl);
  await onNewChannel(stage, model.on('error', stage.fail), message);
  await model.close();
};

export const overHttp: Sender = async (stage) => async (message) => {
  const answer = await stage.http('POST', '/api/exchanges/%2F/amq.default/publish', {
    routing_key: message.address.key,
    properties: { delivery_mode: message.persistent ? 2 : 1 },
    payload: message.body().toString('base64'),
    payload_encoding: 'base64',
  });
  demand((JSON.parse(answer) as { routed: boolean }).routed, 'a message was not routed');
};

/** AMQP 1.0, unsettled, on a link without an address of its own. rhea holds back what it has no credit for. */
export const overAmqp10: Sender = async (stage) => {
  const { container, connection, watched } = connect10(stage.broker('publisher').amqpUrl);
  stage.own(() => watched.close());
  for (const event of ['error', 'disconnected', 'sender_error', 'rejected', 'released'])
    container.on(event, () => stage.fail(new Error(`the AMQP 1.0 sender got the event ${event}`)));
  const link = connection.open_sender({ target: {} as rhea.TargetTerminusOptions });
  const waiting = new Map<Delivery | undefined, (value?: unknown) => void>();
  link.on('accepted', ({ delivery }: EventContext) => {
    waiting.get(delivery)?.();
    waiting.delete(delivery);
  });
  await once(link, 'sendable');
  return (message) => {
    const body: unknown = rhea.message.data_section(message.body());
    const delivery = link.send({ to: `/queues/${message.address.key}`, durable: message.persistent, body });
    return new Promise((resolve) => waiting.set(delivery, resolve));
  };
};
