import type { QueueRecord, Receipt, Sink, Subscription } from '../federation/index.ts';
import type { Message } from '../model/index.ts';
import type { Rights } from './access/index.ts';
import type * as api from './api.ts';
import { Consumer, forClient, Replies } from './consume/index.ts';
import { Bindings, type DeclareParts, Exchanges, Queues } from './declare/index.ts';
import { invalid } from './errors.ts';
import { firstAnswer, type ReservedAddress } from './feature.ts';
import { integerOf } from './fields.ts';
import { DIRECT_REPLY_TO, isReplyQueue, notFound, type Resource } from './names.ts';
import { Publisher, type PublisherParts } from './publish/index.ts';
import { queueType } from './queue-arguments.ts';
import { carbonCopies } from './routing/index.ts';

const isReplyAddress = (name: string): boolean => name === DIRECT_REPLY_TO || isReplyQueue(name);

interface SharedParts extends DeclareParts, PublisherParts {
  readonly traffic: { published: number; unroutable: number };
}

/** One connection's `Client`. It checks the permissions to publish and consume, and passes the rest on to its parts. */
export class CoreClient implements api.Client {
  readonly user: api.User;
  readonly vhost: string;
  private readonly exchanges: Exchanges;
  private readonly queues: Queues;
  private readonly bindings: Bindings;
  private readonly publisher: Publisher;
  private readonly replies: Replies;
  private readonly consumers = new Set<Consumer>();
  private readonly addresses: readonly ReservedAddress[];
  private readonly endpoints = new Map<ReservedAddress, api.Endpoint>();
  private isAbandoned = false;
  private readonly unsubscribe: () => void;

  /** `connection` is unique among this broker's clients since its start. */
  constructor(
    private readonly parts: SharedParts,
    private readonly rights: Rights,
    connection: number,
  ) {
    this.user = rights.user;
    this.vhost = rights.vhost;
    this.exchanges = new Exchanges(parts, rights);
    this.queues = new Queues(parts, rights, connection);
    this.bindings = new Bindings(parts, rights, this.exchanges, this.queues);
    this.publisher = new Publisher(parts, rights.vhost);
    this.replies = new Replies(parts, rights, connection);
    this.addresses = parts.hooks.flatMap((each) => each.address ?? []);
    this.unsubscribe = rights.changed.on(() => {
      for (const consumer of this.consumers) {
        const allowed = isReplyQueue(consumer.queue.name) ? rights.hasVhost : this.mayGoOn(consumer);
        if (!allowed) consumer.revoke();
      }
    });
  }

  get impersonates(): boolean {
    return this.rights.impersonates;
  }

  countChannels(open: number): void {
    this.rights.quota?.countChannels(open);
  }

  declareExchange(declaration: api.ExchangeDeclaration): Promise<void> {
    return this.exchanges.declare(declaration);
  }

  checkExchange(name: string): Promise<void> {
    return this.addressOf(name) ? Promise.resolve() : this.exchanges.check(name);
  }

  deleteExchange(name: string, conditions: { readonly ifUnused: boolean }): Promise<void> {
    return this.exchanges.delete(name, conditions.ifUnused);
  }

  declareQueue(declaration: api.QueueDeclaration): Promise<api.QueueInfo> {
    return isReplyAddress(declaration.name)
      ? this.replies.check(declaration.name)
      : this.queues.declare(declaration);
  }

  checkQueue(name: string): Promise<api.QueueInfo> {
    return (isReplyAddress(name) ? this.replies : this.queues).check(name);
  }

  describeQueue(name: string): api.QueueDescription | undefined {
    return this.queues.describe(name);
  }

  async purgeQueue(name: string): Promise<number> {
    return this.queues.use(this.readable(name), (queue) => queue.purge());
  }

  deleteQueue(
    name: string,
    conditions: { readonly ifUnused: boolean; readonly ifEmpty: boolean },
  ): Promise<number> {
    return this.queues.delete(name, conditions);
  }

  bind(binding: api.BindingDeclaration): Promise<void> {
    return this.bindings.bind(binding);
  }

  unbind(binding: api.BindingDeclaration): Promise<void> {
    return this.bindings.unbind(binding);
  }

  bindingsFrom(exchange: string): api.BindingDeclaration[] {
    return this.bindings.from(exchange);
  }

  async checkTarget(exchange: string, routingKey: string): Promise<void> {
    if (this.addressOf(exchange)) return;
    this.rights.checkPublish(exchange);
    if (exchange !== '') await this.exchanges.check(exchange);
    else if (isReplyQueue(routingKey)) await this.replies.check(routingKey);
    else await this.queues.checkExists(routingKey);
  }

  route(message: Message): api.Route | Promise<void> {
    const address = this.addressOf(message.exchange);
    if (address !== undefined) throw invalid(`${address.noun} can't be part of a channel's transaction`);
    this.checkPublish(message);
    return this.publisher.plan(message, true);
  }

  publish(message: Message, receipt: Receipt | undefined, route?: api.Route): api.PublishResult {
    const address = this.addressOf(message.exchange);
    if (address !== undefined) {
      const endpoint = this.open(address);
      return endpoint instanceof Promise ? endpoint : endpoint.receive(message, receipt);
    }
    this.checkPublish(message);
    const { publisher } = this;
    const result = route
      ? publisher.follow(route, message, receipt)
      : publisher.publish(message, receipt, true);
    if (typeof result === 'string') this.parts.traffic.published++;
    if (result === 'unroutable') this.parts.traffic.unroutable++;
    return result;
  }

  whenRoom(resume: () => void): void {
    this.publisher.backPressure.whenRelieved(resume);
  }

  async consume(
    name: string,
    sink: Sink,
    { arguments: consumerArguments, ...options }: api.ConsumerTerms,
  ): Promise<Subscription> {
    const { rights, parts } = this;
    const consumer = new Consumer(this.readable(name), sink, this.consumers);
    await this.queues.use(consumer.queue, (queue, record) => {
      const queueArguments = parts.policies.queueArguments(record.definition);
      const consumerTag = consumer.sink.label?.().tag ?? '';
      const request = {
        rights,
        queue: consumer.queue,
        record,
        queueArguments,
        consumerArguments,
        consumerTag,
      };
      consumer.hook = firstAnswer(parts.hooks, (each) => each.consume?.(request));
      return consumer.start(consumer.hook ?? queue, options, this.isQuorum(record));
    });
    // The permission may have gone while the queue's home was being asked.
    if (!this.mayGoOn(consumer)) void consumer.cancel();
    rights.check('read', consumer.queue);
    const refusal = consumer.hook?.refusal();
    if (refusal !== undefined) throw refusal;
    return consumer;
  }

  consumerTimeoutMs(name: string): number | undefined {
    const record = this.parts.federation.catalog.queues.get(this.vhost, name);
    return (
      record && integerOf(this.parts.policies.queueArguments(record.definition).get('x-consumer-timeout'))
    );
  }

  listConsumers(): api.ConsumerListing[] {
    return Array.from(this.consumers).flatMap(({ queue, sink, exclusive }) =>
      sink.label ? [{ ...sink.label(), queue: queue.name, exclusive }] : [],
    );
  }

  consumeReplies(sink: Sink): Promise<api.ReplySubscription> {
    return this.replies.consume(sink, this.consumers);
  }

  async get(name: string): ReturnType<api.Client['get']> {
    const answer = await this.queues.use(this.readable(name), async (queue, record) => {
      const next = await queue.get();
      return { next: next && { ...next, delivery: forClient(next.delivery, this.isQuorum(record)) } };
    });
    return answer.next;
  }

  async endpoint(name: string): Promise<api.Endpoint> {
    const address = this.addressOf(name);
    if (address === undefined) throw notFound(this.rights.resource('exchange', name));
    const endpoint = this.open(address);
    return endpoint instanceof Promise ? endpoint.then(() => this.endpoint(name)) : endpoint;
  }

  abandon(): void {
    this.isAbandoned = true;
    this.publisher.backPressure.abandon();
    for (const endpoint of this.endpoints.values()) endpoint.abandon();
  }

  close(): void {
    this.abandon();
    this.publisher.backPressure.close();
    for (const endpoint of this.endpoints.values()) endpoint.close();
    this.unsubscribe();
    this.rights.close();
    this.queues.discardOwned();
    this.replies.discardAll();
  }

  /** As in RabbitMQ, the keys in CC and BCC need the topic permission too. */
  private checkPublish(message: Message): void {
    const { rights } = this;
    const { exchange } = message;
    rights.checkPublish(exchange);
    if (!rights.mayLimitTopics || rights.topicGrant(exchange) === undefined) return;
    if (this.exchanges.find(rights.resource('exchange', exchange))?.definition?.kind !== 'topic') return;
    rights.checkTopic('write', exchange, message.routingKey);
    for (const key of carbonCopies(message)?.keys ?? []) rights.checkTopic('write', exchange, key);
  }

  private addressOf(exchange: string): ReservedAddress | undefined {
    for (const address of this.addresses) if (address.name === exchange) return address;
    return undefined;
  }

  private open(address: ReservedAddress): api.Endpoint | Promise<void> {
    const known = this.endpoints.get(address);
    if (known !== undefined) return known;
    const endpoint = address.open({ rights: this.rights, queues: this.queues, publisher: this.publisher });
    if (endpoint instanceof Promise) return endpoint;
    this.endpoints.set(address, endpoint);
    if (this.isAbandoned) endpoint.abandon();
    return endpoint;
  }

  private isQuorum({ definition }: QueueRecord): boolean {
    return queueType(this.parts.policies.queueArguments(definition)) === 'quorum';
  }

  private mayGoOn({ queue, hook }: Consumer): boolean {
    return this.rights.allows('read', queue) && hook?.refusal() === undefined;
  }

  private readable(name: string): Resource {
    const queue = this.rights.resource('queue', name);
    this.rights.check('read', queue);
    return queue;
  }
}
