import type { Dice } from './dice.ts';
import type { Theme } from './themes.ts';
import * as values from './values.ts';
import type { ChannelView, View } from './view.ts';
import type { Call } from './wire.ts';

const REPLY_QUEUE = 'amq.rabbitmq.reply-to';
const QUEUES = ['q1', 'q2', 'q3'];
const EXCHANGES = ['x1', 'x2', 'x3'];
const ODD_QUEUES = ['missing', '', 'amq.mine', 'q\n1', 'kö', 'n'.repeat(255)];
const ODD_EXCHANGES = ['missing', '', 'amq.mine', 'amq.direct', 'x\r1'];

/** Each public method makes the calls of one step, for one channel. */
export class Moves {
  constructor(
    private readonly dice: Dice,
    private readonly theme: Theme,
    private readonly view: View,
    private readonly channel: ChannelView,
    private readonly nextBody: () => string,
  ) {}

  declareQueue(): Call {
    const { dice, theme } = this;
    const name = this.slip() ? dice.pick(ODD_QUEUES) : dice.pick(theme.queues ?? QUEUES);
    const { channel: _, ...same } = this.view.queues.get(name) ?? {};
    const queue = 'method' in same && !this.slip() ? same : theme.queue(dice, name);
    return { ...queue, method: 'queue.declare', queue: name, noWait: name !== '' && this.noWait() };
  }

  /** Only to see which flags and arguments a quorum queue takes. */
  tryQuorumQueue(): Call[] {
    const { dice } = this;
    const flags = dice.some(10, { durable: [false], exclusive: [true], autoDelete: [true] });
    const table = { ...dice.some(6, values.QUEUE_ARGUMENTS), 'x-queue-type': 'quorum' };
    return [
      { method: 'queue.declare', queue: 'trial', durable: true, ...flags, arguments: table },
      { method: 'queue.delete', queue: 'trial' },
    ];
  }

  checkQueue(): Call {
    const flags = this.dice.some(20, { durable: [true], exclusive: [true], noWait: [true] });
    return { method: 'queue.declare', queue: this.queue(), passive: true, ...flags };
  }

  deleteQueue(): Call {
    const conditions = this.theme.quorum ? {} : this.dice.some(40, { ifUnused: [true], ifEmpty: [true] });
    return { method: 'queue.delete', queue: this.queue(), ...conditions, noWait: this.noWait() };
  }

  purge(): Call {
    return { method: 'queue.purge', queue: this.queue(), noWait: this.noWait() };
  }

  declareExchange(): Call {
    const { dice } = this;
    const exchange = dice.pick(this.slip() ? ODD_EXCHANGES : EXCHANGES);
    const { channel: _, ...same } = this.view.exchanges.get(exchange) ?? {};
    const fresh = {
      type: this.slip() && dice.chance(30) ? 'sideways' : dice.pick(values.EXCHANGE_TYPES),
      durable: dice.chance(50),
      autoDelete: dice.chance(25),
      internal: dice.chance(12),
      arguments: dice.some(25, { 'alternate-exchange': [...EXCHANGES, 'amq.fanout', '', 7], other: [1, 2] }),
    };
    const fields = 'method' in same && !this.slip() ? same : fresh;
    return { ...fields, method: 'exchange.declare', exchange, noWait: this.noWait() };
  }

  checkExchange(): Call {
    const type = this.dice.pick(['', 'topic', 'sideways']);
    return {
      method: 'exchange.declare',
      exchange: this.exchange(),
      type,
      passive: true,
      noWait: this.noWait(),
    };
  }

  deleteExchange(): Call {
    const exchange = this.dice.pick(this.slip() ? ODD_EXCHANGES : EXCHANGES);
    return { method: 'exchange.delete', exchange, ifUnused: this.dice.chance(50), noWait: this.noWait() };
  }

  bindQueue(): Call {
    return { method: 'queue.bind', queue: this.queue(), ...this.binding() };
  }

  bindExchange(): Call {
    return { method: 'exchange.bind', destination: this.exchange(), ...this.binding() };
  }

  unbind(): Call {
    const fresh = this.dice.chance(50) ? this.bindQueue() : this.bindExchange();
    const bind = (!this.slip() && this.dice.pick(this.view.bindings)) || fresh;
    const noWait = bind.method === 'exchange.bind' && this.noWait();
    return { ...bind, method: bind.method.replace('.', '.un'), noWait };
  }

  /** Through the default exchange. */
  send(): Call {
    return this.message('', this.queue());
  }

  sendMany(): Call[] {
    const queue = this.queue();
    return Array.from({ length: this.dice.pick([2, 3, 5]) }, () => this.message('', queue));
  }

  publish(): Call {
    const { dice } = this;
    const exchange = (dice.chance(60) && dice.pick(this.view.bindings)?.exchange) || this.exchange();
    const call = this.message(exchange, dice.pick(values.KEYS));
    const copies = dice.some(12, { CC: [['a'], ['b', 'q1'], [1]], BCC: [['a.b'], ['q2'], []] });
    const headers = { ...call.properties.headers, ...dice.some(60, values.MATCHED_HEADERS), ...copies };
    return { ...call, properties: { ...call.properties, headers } };
  }

  publishBadly(): Call {
    return { ...this.send(), properties: this.dice.pick(values.BAD_PROPERTIES) };
  }

  /** Each call depends on the one before, and none waits for it. */
  hurry(): Call[] {
    const queue = this.dice.pick(QUEUES.filter((name) => !this.view.queues.has(name)));
    if (queue === undefined || this.channel.uncommitted) return [this.send()];
    return [
      { method: 'queue.declare', queue, durable: this.dice.chance(50), noWait: true },
      { method: 'queue.bind', queue: '', exchange: 'amq.direct', key: '', noWait: true },
      this.message('amq.direct', queue),
      this.message('', queue),
      this.dice.pick([
        { method: 'basic.get', queue, noAck: this.dice.chance(50) },
        { method: 'queue.purge', queue },
        { method: 'queue.delete', queue },
      ]),
    ];
  }

  get(): Call {
    return { method: 'basic.get', queue: this.queue(), noAck: this.dice.chance(30) };
  }

  consume(): Call {
    const { dice } = this;
    const unused = ['k1', 'k2', 'k3'].filter((tag) => this.slip() || !this.channel.consumers.has(tag));
    const consumer = dice.pick([...unused, '']);
    const queue = this.queue() || 'missing';
    const priorities =
      this.slip() && !queue.includes('\n') && !this.channel.consumers.has(consumer)
        ? ['high']
        : [-1, 0, 1, 2, 5];
    return {
      method: 'basic.consume',
      queue,
      consumer,
      noAck: dice.chance(20),
      ...dice.some(8, { exclusive: [true], noLocal: [true] }),
      noWait: consumer !== '' && this.noWait(),
      arguments: dice.some(40, { 'x-priority': priorities }),
    };
  }

  cancel(): Call | undefined {
    const consumer = this.slip() ? 'nobody' : this.dice.pick(this.channel.consumers.keys());
    return consumer === undefined ? undefined : { method: 'basic.cancel', consumer, noWait: this.noWait() };
  }

  /** `nth` picks from the open deliveries when the step is taken, so it keeps its sense in a shrunk run. */
  settle(): Call | undefined {
    const { dice } = this;
    const method = `basic.${dice.pick(['ack', 'nack', 'reject'])}`;
    const multiple = method !== 'basic.reject' && dice.chance(35);
    const requeue = method !== 'basic.ack' && dice.chance(50);
    if (this.slip() && dice.chance(30)) return { method, tag: dice.pick([0, 1, 99]), multiple, requeue };
    if (this.channel.held.length === 0) return undefined;
    const which = multiple && dice.chance(25) ? { tag: 0 } : { nth: dice.pick([0, 0, 1, 2, 3]) };
    return { method, ...which, multiple, requeue };
  }

  recover(): Call | undefined {
    const method = this.dice.pick(['basic.recover', 'basic.recover', 'basic.recover-async']);
    return this.channel.held.length > 0 || this.slip() ? { method, requeue: true } : undefined;
  }

  qos(): Call {
    const global = !this.theme.quorum && this.dice.chance(30);
    return { method: 'basic.qos', count: this.dice.pick([0, 1, 1, 2, 3]), global };
  }

  confirm(): Call {
    return { method: 'confirm.select', noWait: this.noWait() };
  }

  transact(): Call | undefined {
    const ending = { method: this.dice.pick(['tx.commit', 'tx.commit', 'tx.rollback']) };
    if (this.channel.uncommitted?.length || this.slip()) return ending;
    return this.dice.chance(25) ? { method: 'tx.select' } : undefined;
  }

  close(): Call {
    const method = this.dice.weighted({ 'channel.close': 3, 'connection.close': 1, 'connection.drop': 1 });
    return { method, code: 200 };
  }

  /** What RabbitMQ doesn't implement. */
  overreach(): Call {
    return this.dice.pick([
      { method: 'channel.flow', active: false },
      { method: 'basic.qos', size: 1000, count: 1 },
      { method: 'basic.recover', requeue: false },
      { method: 'basic.publish', exchange: '', key: 'q1', immediate: true, body: 'now' },
    ]);
  }

  awaitReplies(): Call {
    const consumer = this.dice.pick(['r1', 'r2', ''].filter((tag) => !this.channel.consumers.has(tag)));
    return { method: 'basic.consume', queue: REPLY_QUEUE, consumer, noAck: !this.slip() };
  }

  request(): Call | undefined {
    const listens = Array.from(this.channel.consumers.values()).some(({ queue }) => queue === REPLY_QUEUE);
    if (!listens && !this.slip()) return undefined;
    const call = this.send();
    return { ...call, properties: { ...call.properties, replyTo: REPLY_QUEUE } };
  }

  reply(): Call | undefined {
    const address = this.dice.pick(this.view.replyAddresses);
    if (address === undefined) return undefined;
    if (this.dice.chance(75)) return this.message('', address);
    return {
      method: 'queue.declare',
      queue: this.dice.pick([address, REPLY_QUEUE]),
      passive: this.dice.chance(70),
    };
  }

  private message(exchange: string, key: string): Call {
    const { dice } = this;
    const properties = {
      ...dice.some(8, values.PROPERTIES),
      ...dice.some(50, { deliveryMode: [1, 2, 2] }),
      ...(dice.chance(15) && { headers: dice.some(20, values.EVERY_FIELD_TYPE) }),
      ...this.theme.properties?.(dice),
    };
    const bytes = dice.chance(10) ? dice.pick([10, 10, 5000, 140_000]) : undefined;
    const body = this.nextBody();
    return { method: 'basic.publish', exchange, key, mandatory: dice.chance(40), body, bytes, properties };
  }

  private binding() {
    const { dice } = this;
    const exchange = this.exchange();
    const byHeaders = /headers|match/.test(this.view.exchanges.get(exchange)?.type ?? exchange);
    const matching = {
      ...dice.some(60, { 'x-match': values.MATCH_MODES }),
      ...dice.some(45, values.MATCHED_HEADERS),
    };
    const table = byHeaders || dice.chance(10) ? matching : {};
    const topic = /topic/.test(this.view.exchanges.get(exchange)?.type ?? exchange);
    const key = dice.pick(topic ? values.PATTERNS : values.KEYS.slice(0, 4));
    return { exchange, key, arguments: table, noWait: this.noWait() };
  }

  private queue(): string {
    return this.slip() ? this.dice.pick(ODD_QUEUES) : (this.dice.pick(this.view.queues.keys()) ?? 'q1');
  }

  private exchange(): string {
    if (this.slip()) return this.dice.pick(ODD_EXCHANGES);
    const own = this.dice.chance(80) && this.dice.pick(this.view.exchanges.keys());
    return own || this.dice.pick(values.BUILT_IN_EXCHANGES);
  }

  private slip() {
    return this.dice.chance(this.theme.slipPercent);
  }

  private noWait() {
    return this.dice.chance(15);
  }
}
