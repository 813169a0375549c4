import { queueAddress } from '../../codec/convert/index.ts';
import type { Client } from '../../core/index.ts';
import type { Subscription } from '../../federation/index.ts';
import { type Address, parseAddress } from './address.ts';
import type { ConsumerLink } from './consumer-link.ts';
import { AmqpError, isKind } from './errors.ts';
import { type Filter, matcherFor } from './filter.ts';
import type { Target } from './publisher-link.ts';
import type { Attach, Terminus } from './rhea/index.ts';
import { ensureBareName, FixedTarget, RelayTarget } from './targets.ts';

const NO_ARGUMENTS = new Map();
const OWN_QUEUE = { name: '', durable: false, exclusive: true, autoDelete: false, arguments: NO_ARGUMENTS };

/**
 * Finds or declares the node at the broker's end of one link: the queue or exchange that its address names. A dynamic
 * link, and a consumer of an exchange, get a queue of their own, which is deleted with the link.
 */
export class LinkNode {
  /** The address and filters in force, which the answer to the attach states. */
  address: string | undefined;
  readonly filters: Filter[] = [];
  /** The queue that was made for this link alone. */
  private ownQueue: string | undefined = undefined;

  constructor(
    private readonly client: Client,
    private readonly terminus: Terminus,
  ) {
    this.address = terminus.address;
  }

  async openTarget(): Promise<Target> {
    const address = await this.resolve();
    if (address === undefined) return new RelayTarget(this.client);
    await this.client.checkTarget(address.exchange, address.routingKey).catch((error: unknown) => {
      if (address.kind !== 'name' || !isKind(error, 'NOT_FOUND')) throw error;
      return ensureBareName(this.client, address.routingKey);
    });
    return new FixedTarget(this.client, address);
  }

  async openSource(link: ConsumerLink, { priority, properties }: Attach): Promise<Subscription> {
    if (this.terminus.browses) {
      throw new AmqpError('amqp:not-implemented', 'browsing (distribution-mode copy) is not supported');
    }
    const { selector } = this.terminus;
    const matcher = selector && matcherFor(selector);
    if (selector !== undefined) this.filters.push(selector);
    const address = await this.resolve();
    if (address === undefined) throw new AmqpError('amqp:invalid-field', 'a source needs an address');
    if (address.kind === 'name') await ensureBareName(this.client, address.routingKey);
    const options = { exclusive: false, priority, arguments: properties };
    link.queue = address.kind === 'exchange' ? await this.subscribe(address) : address.routingKey;
    if (address.kind !== 'exchange')
      return this.client.consume(link.queue, link, { ...options, selector: selector?.text });
    // No other consumer reads this queue, so messages that the selector skips are dropped, or they would stay for ever.
    link.dropsUnless = matcher;
    return this.client.consume(link.queue, link, options);
  }

  /** Deletes the link's own queue, if it has one. */
  close(): Promise<void> | undefined {
    const { ownQueue } = this;
    if (ownQueue === undefined) return undefined;
    this.ownQueue = undefined;
    const done = (): void => {};
    // If the delete fails, the queue is still deleted with the connection, being exclusive.
    return this.client.deleteQueue(ownQueue, { ifUnused: false, ifEmpty: false }).then(done, done);
  }

  private async resolve(): Promise<Address | undefined> {
    if (this.terminus.dynamic) this.address = queueAddress(await this.makeOwnQueue());
    return this.address ? parseAddress(this.address) : undefined;
  }

  private async subscribe({ exchange, routingKey }: Address): Promise<string> {
    const { binding } = this.terminus;
    if (binding !== undefined) this.filters.push(binding);
    await this.client.checkExchange(exchange);
    const destination = await this.makeOwnQueue();
    const ends = { source: exchange, destinationKind: 'queue', destination } as const;
    await this.client.bind({ ...ends, routingKey: binding?.text ?? routingKey, arguments: NO_ARGUMENTS });
    return destination;
  }

  private async makeOwnQueue(): Promise<string> {
    this.ownQueue = (await this.client.declareQueue(OWN_QUEUE)).name;
    return this.ownQueue;
  }
}
