/** Opens amqplib and rhea connections, reduced to what a workload needs. None of them reconnects. */
import amqplib, { type ChannelModel } from 'amqplib';
import rhea, { type EventContext } from 'rhea';
import { loginOf, messageOf, Signal } from '../../runtime/index.ts';

/** Opening needs a timeout, because a frozen broker accepts the connection and never answers. */
const OPENING_TIMEOUT_MS = 60_000;

export type Protocol = '0-9-1' | '1.0';

export interface Receiving {
  readonly url: string;
  readonly queue: string;
  readonly prefetch: number;
  readonly onMessage: (body: Buffer, redelivered: boolean, ack: () => void) => void;
}

/** Records the first reason for which a connection ended, unless this side closed it. */
export class WatchedConnection {
  /** Why the broker ended the connection, its channel or its consumer. Undefined while all is well. */
  dropped: string | undefined;
  /** Fires when this side starts to close it. */
  readonly closing = new Signal();
  private isClosing = false;

  constructor(private readonly end: () => Promise<void>) {}

  readonly drop = (reason?: unknown): void => {
    if (!this.isClosing) this.dropped ??= reason === undefined ? 'closed by the broker' : messageOf(reason);
  };

  async close(): Promise<void> {
    if (this.isClosing) return;
    this.isClosing = true;
    this.closing.emit();
    // A dead or frozen broker never answers the close.
    await Promise.race([
      this.end().catch(() => undefined),
      new Promise((resolve) => setTimeout(resolve, 5000).unref()),
    ]);
  }
}

export async function connect091(
  url: string,
  timeoutMs = OPENING_TIMEOUT_MS,
): Promise<{ model: ChannelModel; watched: WatchedConnection }> {
  const model = await amqplib.connect(url, { noDelay: true, timeout: timeoutMs });
  const watched = new WatchedConnection(() => model.close());
  model.on('error', watched.drop).on('close', watched.drop);
  return { model, watched };
}

export async function declareDurableQueue(url: string, ...queues: string[]): Promise<void> {
  const { model, watched } = await connect091(url);
  try {
    const channel = await model.createChannel();
    channel.on('error', watched.drop);
    for (const queue of queues) await channel.assertQueue(queue, { durable: true });
  } finally {
    await watched.close();
  }
}

async function receive091({ url, queue, prefetch, onMessage }: Receiving): Promise<WatchedConnection> {
  const { model, watched } = await connect091(url);
  const channel = await model.createChannel();
  channel.on('error', watched.drop);
  await channel.prefetch(prefetch);
  await channel.consume(queue, (message) => {
    if (message === null) watched.drop('the broker cancelled the consumer');
    else onMessage(message.content, message.fields.redelivered, () => channel.ack(message));
  });
  return watched;
}

export function connect10(url: string): {
  container: rhea.Container;
  connection: rhea.Connection;
  watched: WatchedConnection;
} {
  const { host, port, username, password } = loginOf(url);
  const container = rhea.create_container();
  const options = { host, port, username, password, reconnect: false, tcp_no_delay: true };
  const connection = container.connect(options as rhea.ConnectionOptions);
  const watched = new WatchedConnection(async () => {
    if (connection.is_open())
      await new Promise((resolve) => connection.once('connection_close', resolve).close());
  });
  return { container, connection, watched };
}

function receive10({ url, queue, prefetch, onMessage }: Receiving): Promise<WatchedConnection> {
  const { container, connection, watched } = connect10(url);
  const source = `/queues/${encodeURIComponent(queue)}`;
  const receiver = connection.open_receiver({ source, autoaccept: false, credit_window: 0 });
  receiver.add_credit(prefetch);
  receiver.on('message', ({ message, delivery }: EventContext) => {
    const content: unknown = message?.body?.content;
    onMessage(Buffer.isBuffer(content) ? content : Buffer.alloc(0), message?.first_acquirer !== true, () => {
      delivery?.accept();
      receiver.add_credit(1);
    });
  });
  return new Promise((resolve, reject) => {
    const drop = (reason: unknown): void => {
      watched.drop(reason);
      reject(new Error(`can't consume from ${queue}: ${watched.dropped}`));
    };
    container.on('error', drop);
    for (const event of ['disconnected', 'connection_close', 'session_close', 'receiver_close'])
      container.on(event, (context: EventContext) => drop(context.error ?? event));
    receiver.on('receiver_open', () => resolve(watched));
  });
}

export function receive(protocol: Protocol, receiving: Receiving): Promise<WatchedConnection> {
  return protocol === '1.0' ? receive10(receiving) : receive091(receiving);
}
