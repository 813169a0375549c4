/** What a workload works with: connections and entities that are cleared away after it, and its loops. */
import { randomBytes } from 'node:crypto';
import { Agent, request } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Channel, ChannelModel, ConfirmChannel } from 'amqplib';
import { connect091 } from '../load/index.ts';
import { poll } from '../wait.ts';
import type { Broker, Deployment } from './contenders.ts';

const EMPTYING_MS = 10_000;

/** Of three brokers, each role has its own. Queues are declared at `home`, which makes that their home or leader. */
const ROLES = ['home', 'publisher', 'consumer'] as const;
export type Role = (typeof ROLES)[number];

export interface Workload {
  readonly name: string;
  /** What one operation is. */
  readonly does: string;
  /** Its operations wait for a disk. */
  readonly persistent?: boolean | undefined;
  /** The rate that it keeps to, if it doesn't go as fast as it can. */
  readonly perSecond?: number | undefined;
  readonly needsHttp?: boolean | undefined;
  /** Declares and connects. The function that it gives works while `stage.isRunning`, and then checks its results. */
  prepare(stage: Stage): Promise<() => Promise<unknown>>;
}

export function times<Value>(count: number, make: (at: number) => Promise<Value>): Promise<Value[]> {
  return Promise.all(Array.from({ length: count }, (_, at) => make(at)));
}

export function demand(isMet: boolean, otherwise: string): asserts isMet {
  if (!isMet) throw new Error(otherwise);
}

export class Stage {
  isRunning = true;
  /** Rejects at the first error of a connection, a channel or a consumer. */
  readonly failed: Promise<never>;
  fail: (error: unknown) => void = () => undefined;
  private readonly prefix = `everyday.${randomBytes(4).toString('hex')}`;
  private readonly agent = new Agent({ keepAlive: true });
  private readonly closers: (() => Promise<unknown>)[] = [];
  private readonly channels: Channel[] = [];
  private readonly queues: string[] = [];
  private readonly exchanges: string[] = [];
  private declaring: Promise<Channel> | undefined;
  private names = 0;

  constructor(
    readonly deployment: Deployment,
    /** Counts one operation, which began at that `performance.now()` and has just ended. */
    readonly done: (startMs: number) => void,
  ) {
    this.failed = new Promise((_, reject) => (this.fail = reject));
    this.failed.catch(() => undefined);
  }

  broker(role: Role): Broker {
    const { brokers } = this.deployment;
    return brokers[ROLES.indexOf(role) % brokers.length] as Broker;
  }

  newName(): string {
    return `${this.prefix}.${this.names++}`;
  }

  /** Adds something to close at the end. */
  own(close: () => Promise<unknown>): void {
    this.closers.push(close);
  }

  async connection(role: Role): Promise<ChannelModel> {
    const { model, watched } = await connect091(this.broker(role).amqpUrl);
    this.own(() => watched.close());
    return model.on('error', this.fail);
  }

  /** A channel on a connection of its own. */
  async channel(role: Role): Promise<Channel> {
    return this.watch(await (await this.connection(role)).createChannel());
  }

  async confirmChannel(role: Role): Promise<ConfirmChannel> {
    return this.watch(await (await this.connection(role)).createConfirmChannel());
  }

  /** Declares a durable queue. */
  async queue(queueArguments: object = {}): Promise<string> {
    const name = this.newName();
    this.queues.push(name);
    await (await this.home()).assertQueue(name, { durable: true, arguments: queueArguments });
    return name;
  }

  async exchange(type: string, role: Role = 'home'): Promise<string> {
    const name = this.newName();
    this.exchanges.push(name);
    await (await (role === 'home' ? this.home() : this.channel(role))).assertExchange(name, type);
    return name;
  }

  async bind(queue: string, exchange: string, key: string, bindingArguments?: object): Promise<void> {
    await (await this.home()).bindQueue(queue, exchange, key, bindingArguments);
  }

  /** A RabbitMQ node may learn of a declare after it was answered, but not after a later declare of its own. */
  async spread(): Promise<void> {
    await Promise.all([this.exchange('direct', 'publisher'), this.exchange('direct', 'consumer')]);
  }

  /** Calls the HTTP API of the publishers' broker, on a connection that is kept alive. */
  http(method: string, path: string, body?: object): Promise<string> {
    const headers = { 'content-type': 'application/json' };
    const options = { method, headers, agent: this.agent, auth: 'guest:guest' };
    return new Promise((resolve, reject) => {
      const sent = request(this.broker('publisher').httpUrl + path, options, (response) => {
        text(response)
          .then((answer) => {
            demand(response.statusCode === 200, `${method} ${path}: ${response.statusCode} ${answer}`);
            resolve(answer);
          })
          .catch(reject);
      });
      sent.on('error', reject).end(body && JSON.stringify(body));
    });
  }

  /** Does one operation after the other until the time is over. */
  async repeat(operate: () => Promise<unknown>): Promise<void> {
    while (this.isRunning) {
      const startMs = performance.now();
      await operate();
      this.done(startMs);
    }
  }

  /** Closes the clients, checks that they left no message unacknowledged, and deletes what was declared. */
  async clear(): Promise<void> {
    // In amqplib, the close of a connection can overtake its channels' last acks.
    await Promise.all(this.channels.splice(0).map((channel) => channel.close()));
    await this.close();
    const channel = await this.channel('home');
    for (const queue of this.queues) {
      const isEmpty = await poll(
        async () => (await channel.checkQueue(queue)).messageCount === 0,
        EMPTYING_MS,
      );
      demand(isEmpty === true, 'a queue still has messages, though all were acknowledged');
      await channel.deleteQueue(queue);
    }
    for (const exchange of this.exchanges) await channel.deleteExchange(exchange);
  }

  async close(): Promise<void> {
    this.isRunning = false;
    this.agent.destroy();
    await Promise.all(this.closers.splice(0).map((close) => close()));
  }

  private home(): Promise<Channel> {
    return (this.declaring ??= this.channel('home'));
  }

  private watch<Kind extends Channel>(channel: Kind): Kind {
    this.channels.push(channel);
    channel
      .on('error', this.fail)
      .on('cancel', () => this.fail(new Error('the broker cancelled a consumer')));
    return channel;
  }
}
