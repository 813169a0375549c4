import type { Delivery, QueueRecord, Receipt, Sink, Subscription } from '../federation/index.ts';
import type { Message } from '../model/index.ts';
import type { Rights } from './access/index.ts';
import type * as api from './api.ts';
import { ClientConsumer, forClient, Replies } from './consume/index.ts';
import { Bindings, type DeclareParts, type DeleteConditions, Exchanges, Queues } from './declare/index.ts';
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

/**
 * One connection's access to a vhost. The protocols and the HTTP API do everything through it. It checks the
 * permissions to publish and consume, and passes declares on to declare/. Refusals are thrown as a `BrokerError`.
 */
export class Client {
  readonly user: api.User;
  readonly vhost: string;
  private readonly exchanges: Exchanges;
  private readonly queues: Queues;
  private readonly bindings: Bindings;
  private readonly publisher: Publisher;
  private readonly replies: Replies;
  private readonly consumers = new Set<ClientConsumer>();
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

  /** Whether the user may publish with another user's name as `user_id`. */
  get impersonates(): boolean {
    return this.rights.impersonates;
  }

  /** Tells how many channels the connection is about to have. Throws if that is over its user's limit. */
  countChannels(open: number): void {
    this.rights.quota?.countChannels(open);
  }

  declareExchange(declaration: api.ExchangeDeclaration): Promise<void> {
    return this.exchanges.declare(declaration);
  }

  /** A passive declare, as is `checkQueue`. */
  checkExchange(name: string): Promise<void> {
    return this.addressOf(name) ? Promise.resolve() : this.exchanges.check(name);
  }

  deleteExchange(name: string, conditions: { readonly ifUnused: boolean }): Promise<void> {
    return this.exchanges.delete(name, conditions.ifUnused);
  }

  declareQueue(declaration: api.QueueDeclaration): Promise<api.QueueInfo> {
    if (isReplyAddress(declaration.name)) return this.replies.check(declaration.name);
    return this.queues.declare(declaration);
  }

  checkQueue(name: string): Promise<api.QueueInfo> {
    return (isReplyAddress(name) ? this.replies : this.queues).check(name);
  }

  /** Answers from this broker's catalog. Call `checkQueue` first to have the other brokers asked. */
  describeQueue(name: string): api.QueueDescription | undefined {
    return this.queues.describe(name);
  }

  async purgeQueue(name: string): Promise<number> {
    return this.queues.use(this.readable(name), (queue) => queue.purge());
  }

  deleteQueue(name: string, conditions: DeleteConditions): Promise<number> {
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

  /** Checks that an exchange exists and may be published to. For the default exchange, the key's queue must exist. */
  async checkTarget(exchange: string, routingKey: string): Promise<void> {
    if (this.addressOf(exchange)) return;
    this.rights.checkPublish(exchange);
    if (exchange !== '') await this.exchanges.check(exchange);
    else if (isReplyQueue(routingKey)) await this.replies.check(routingKey);
    else await this.queues.checkExists(routingKey);
  }

  /** Routes a message for a later publish. It throws, or returns a promise, where `publish` would. */
  route(message: Message): api.Route | Promise<void> {
    const address = this.addressOf(message.exchange);
    if (address !== undefined) throw invalid(`${address.noun} can't be part of a channel's transaction`);
    this.checkPublish(message);
    return this.publisher.plan(message, true);
  }

  /** With a route, the message goes to those queues whatever the bindings are by now. A deleted one refuses it. */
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

  /** Call this right after a `congested` publish. It calls back, never synchronously, once those queues have room. */
  whenRoom(resume: () => void): void {
    this.publisher.backPressure.whenRelieved(resume);
  }

  async consume(name: string, sink: api.LabelledSink, terms: api.ConsumerTerms): Promise<Subscription> {
    const { rights, parts } = this;
    const { arguments: consumerArguments, ...options } = terms;
    const queue = this.readable(name);
    const consumer = new ClientConsumer(queue, sink, this.consumers);
    await this.queues.use(queue, (proxy, record) => {
      const queueArguments = parts.policies.queueArguments(record.definition);
      const request = { rights, queue, record, queueArguments, consumerArguments, label: sink.label?.() };
      consumer.hook = firstAnswer(parts.hooks, (each) => each.consume?.(request));
      return consumer.start(consumer.hook ?? proxy, options, this.isQuorum(record));
    });
    // The permission may have gone while the queue's home was being asked.
    if (!this.mayGoOn(consumer)) void consumer.cancel();
    rights.check('read', queue);
    const refusal = consumer.hook?.refusal();
    if (refusal !== undefined) throw refusal;
    return consumer;
  }

  /** How long a delivery from this queue may stay unacknowledged, if an argument or a policy says. */
  consumerTimeoutMs(name: string): number | undefined {
    const { catalog, policies } = this.parts;
    const record = catalog.queues.get(this.vhost, name);
    return record && integerOf(policies.queueArguments(record.definition).get('x-consumer-timeout'));
  }

  listConsumers(): api.ConsumerListing[] {
    return Array.from(this.consumers).flatMap(({ queue, sink, exclusive }) =>
      sink.label ? [{ ...sink.label(), queue: queue.name, exclusive }] : [],
    );
  }

  /** Consumes from `DIRECT_REPLY_TO`. The sink must ack each delivery at once. */
  consumeReplies(sink: Sink): Promise<api.ReplySubscription> {
    return this.replies.consume(sink, this.consumers);
  }

  async get(name: string): Promise<{ readonly delivery: Delivery; readonly ready: number } | undefined> {
    const answer = await this.queues.use(this.readable(name), async (queue, record) => {
      const next = await queue.get();
      return { next: next && { ...next, delivery: forClient(next.delivery, this.isQuorum(record)) } };
    });
    return answer.next;
  }

  /** This client's endpoint at a reserved address, for a feature that also takes requests over HTTP. */
  async endpoint(name: string): Promise<api.Endpoint> {
    const address = this.addressOf(name);
    if (address === undefined) throw notFound(this.rights.resource('exchange', name));
    const endpoint = this.open(address);
    return endpoint instanceof Promise ? endpoint.then(() => this.endpoint(name)) : endpoint;
  }

  /** The client has hung up. Its remaining publishes are refused where they would wait for an overloaded queue. */
  abandon(): void {
    this.isAbandoned = true;
    this.publisher.backPressure.abandon();
    for (const endpoint of this.endpoints.values()) endpoint.abandon();
  }

  /** Deletes the exclusive queues. The protocol must first cancel the consumers and requeue their deliveries. */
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

  private mayGoOn({ queue, hook }: ClientConsumer): boolean {
    return this.rights.allows('read', queue) && hook?.refusal() === undefined;
  }

  private readable(name: string): Resource {
    const queue = this.rights.resource('queue', name);
    this.rights.check('read', queue);
    return queue;
  }
}
