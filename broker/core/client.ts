import type { Receipt, Sink, Subscription } from '../federation/index.ts';
import type { Message } from '../model/index.ts';
import type { Rights } from './access/rights.ts';
import type {
  BindingDeclaration,
  Client,
  ConsumerListing,
  ConsumerTerms,
  ExchangeDeclaration,
  PublishResult,
  QueueDeclaration,
  QueueDescription,
  QueueInfo,
  ReplySubscription,
  Route,
  SpaceReply,
  User,
} from './api.ts';
import { BrokerError } from './api.ts';
import { Bindings } from './declare/bindings.ts';
import { Consumer } from './consume/consumer.ts';
import type { Context } from './context.ts';
import { Contracts } from '../../features/realtime/contracts.ts';
import { Exchanges } from './declare/exchanges.ts';
import { integerOf } from './fields.ts';
import { Floods } from './publish/floods.ts';
import { DIRECT_REPLY_TO, isReplyQueue, type Resource, SPACES_EXCHANGE } from './names.ts';
import { Publisher } from './publish/publisher.ts';
import { Queues } from './declare/queues.ts';
import { Replies } from './consume/replies.ts';
import { carbonCopies } from './routing/carbon-copies.ts';
import { shown } from './consume/shown.ts';
import type { ClientSpaces } from '../../features/spaces/core/client.ts';
import type { SharedSpaces } from '../../features/spaces/core/shared.ts';
import { checkQueueLimit, withDefaultType } from './declare/vhost-rules.ts';

const isReplyAddress = (name: string): boolean => name === DIRECT_REPLY_TO || isReplyQueue(name);

export class CoreClient implements Client {
  readonly user: User;
  readonly vhost: string;
  private readonly exchanges: Exchanges;
  private readonly queues: Queues;
  private readonly bindings: Bindings;
  private readonly floods: Floods;
  private readonly publisher: Publisher;
  private readonly replies: Replies;
  private readonly contracts: Contracts;
  private readonly consumers = new Set<Consumer>();
  private spaces: ClientSpaces | undefined;
  private readonly unsubscribe: () => void;

  /** `connection` is unique among this broker's clients since its start. */
  constructor(
    private readonly context: Context,
    private readonly rights: Rights,
    connection: number,
  ) {
    this.user = rights.user;
    this.vhost = rights.vhost;
    this.exchanges = new Exchanges(context, rights);
    this.queues = new Queues(context, rights, connection);
    this.bindings = new Bindings(context, rights, this.exchanges, this.queues);
    this.floods = new Floods(context.federation);
    this.publisher = new Publisher(context, rights.vhost);
    this.replies = new Replies(context, rights, connection);
    this.contracts = new Contracts(context, rights);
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

  declareExchange(declaration: ExchangeDeclaration): Promise<void> {
    return this.exchanges.declare(declaration);
  }

  checkExchange(name: string): Promise<void> {
    return name === SPACES_EXCHANGE ? Promise.resolve() : this.exchanges.check(name);
  }

  deleteExchange(name: string, conditions: { readonly ifUnused: boolean }): Promise<void> {
    return this.exchanges.delete(name, conditions.ifUnused);
  }

  async declareQueue(declaration: QueueDeclaration): Promise<QueueInfo> {
    if (isReplyAddress(declaration.name)) return this.replies.check(declaration.name);
    checkQueueLimit(this.context, this.rights, declaration.name);
    return this.queues.declare(withDefaultType(declaration, this.rights));
  }

  checkQueue(name: string): Promise<QueueInfo> {
    return (isReplyAddress(name) ? this.replies : this.queues).check(name);
  }

  describeQueue(name: string): QueueDescription | undefined {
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

  bind(binding: BindingDeclaration): Promise<void> {
    return this.bindings.bind(binding);
  }

  unbind(binding: BindingDeclaration): Promise<void> {
    return this.bindings.unbind(binding);
  }

  bindingsFrom(exchange: string): BindingDeclaration[] {
    return this.bindings.from(exchange);
  }

  async checkTarget(exchange: string, routingKey: string): Promise<void> {
    if (exchange === SPACES_EXCHANGE) return;
    this.rights.checkPublish(exchange);
    if (exchange !== '') await this.exchanges.check(exchange);
    else if (isReplyQueue(routingKey)) await this.replies.check(routingKey);
    else await this.queues.checkExists(routingKey);
  }

  route(message: Message): Route | Promise<void> {
    if (message.exchange === SPACES_EXCHANGE)
      throw new BrokerError(
        'PRECONDITION_FAILED',
        "a request to a space can't be part of a channel's transaction",
      );
    this.checkPublish(message);
    return this.publisher.plan(message, this.floods);
  }

  publish(message: Message, receipt: Receipt | undefined, route?: Route): PublishResult {
    if (message.exchange === SPACES_EXCHANGE) {
      const { spaces } = this.context;
      return spaces
        ? this.spacesIn(spaces).receive(message, receipt)
        : this.context.loadSpaces().then(() => {});
    }
    this.checkPublish(message);
    const { publisher } = this;
    const result = route
      ? publisher.follow(route, message, receipt)
      : publisher.publish(message, receipt, this.floods);
    if (typeof result === 'string') this.context.traffic.published++;
    if (result === 'unroutable') this.context.traffic.unroutable++;
    return result;
  }

  whenRoom(resume: () => void): void {
    this.publisher.congestion.whenRoom(resume);
  }

  async consume(
    name: string,
    sink: Sink,
    { arguments: given, ...options }: ConsumerTerms,
  ): Promise<Subscription> {
    const consumer = new Consumer(this.readable(name), sink, this.consumers);
    await this.queues.use(consumer.queue, (queue, isQuorum, record) => {
      const contract = (consumer.contract = this.contracts.read(consumer.queue, record, given));
      if (contract === undefined) return consumer.start(queue, options, isQuorum);
      const terms = { record, contract, consumerTag: consumer.sink.label?.().tag ?? '' };
      const consume = (): Promise<Subscription> =>
        this.contracts.subscribe(consumer.queue, terms, consumer, options);
      return consumer.start({ consume }, options, isQuorum);
    });
    // The permission may have gone while the queue's home was being asked.
    if (!this.mayGoOn(consumer)) void consumer.cancel();
    this.rights.check('read', consumer.queue);
    this.contracts.check(consumer.contract);
    return consumer;
  }

  consumerTimeoutMs(name: string): number | undefined {
    const record = this.context.catalog.queues.get(this.vhost, name);
    return record && integerOf(this.context.argumentsInForce(record.definition).get('x-consumer-timeout'));
  }

  listConsumers(): ConsumerListing[] {
    return Array.from(this.consumers).flatMap(({ queue, sink, exclusive }) =>
      sink.label ? [{ ...sink.label(), queue: queue.name, exclusive }] : [],
    );
  }

  consumeReplies(sink: Sink): Promise<ReplySubscription> {
    return this.replies.consume(sink, this.consumers);
  }

  async get(name: string): ReturnType<Client['get']> {
    const answer = await this.queues.use(this.readable(name), async (queue, isQuorum) => {
      const next = await queue.get();
      return { next: next && { ...next, delivery: shown(next.delivery, isQuorum) } };
    });
    return answer.next;
  }

  async callSpace(name: string, op: string, body: Readonly<Record<string, unknown>>): Promise<SpaceReply> {
    return this.spacesIn(await this.context.loadSpaces()).call(name, op, body);
  }

  abandon(): void {
    this.floods.abandon();
    this.spaces?.resume();
  }

  close(): void {
    this.abandon();
    this.publisher.congestion.close();
    this.spaces?.close();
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

  private spacesIn(shared: SharedSpaces): ClientSpaces {
    const { rights, queues, publisher, floods } = this;
    return (this.spaces ??= shared.forClient({ rights, queues, publisher, floods }));
  }

  private mayGoOn({ queue, contract }: Consumer): boolean {
    return this.rights.allows('read', queue) && this.contracts.allow(contract);
  }

  private readable(name: string): Resource {
    const queue = this.rights.resource('queue', name);
    this.rights.check('read', queue);
    return queue;
  }
}
