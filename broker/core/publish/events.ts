import { encodeProperties } from '../../codec/amqp091/index.ts';
import { Message, MessageFormat, NO_TTL } from '../../model/index.ts';
import { DEFAULT_VHOST, EVENTS_EXCHANGE } from '../names.ts';
import { BackPressure } from './back-pressure.ts';
import type { PublisherParts } from './publisher.ts';

/** At most this many events wait for a router. Further ones are dropped. */
const MAX_DELAYED = 1024;

/** Publishes the broker's own events on `oigy.events`. The broker can't be paused, so a queue that is full misses them. */
export class Events {
  private readonly backPressure: BackPressure;
  private delayed = 0;

  constructor(private readonly parts: Omit<PublisherParts, 'hooks' | 'negativeCache'>) {
    this.backPressure = new BackPressure(parts.runtime.clock, parts.federation);
  }

  publish(routingKey: string, json: object): void {
    const properties = encodeProperties({ contentType: 'application/json' });
    const body = Buffer.from(JSON.stringify(json));
    this.send(
      new Message(MessageFormat.amqp091, EVENTS_EXCHANGE, routingKey, false, 0, NO_TTL, properties, body),
    );
  }

  private send(event: Message): void {
    const { federation, tables, walk } = this.parts;
    const graph = tables.graph(DEFAULT_VHOST);
    walk.run(graph, graph.exchange(EVENTS_EXCHANGE), event, undefined);
    if (walk.waiting !== undefined) return this.sendLater(event, walk.waiting);
    for (const record of walk.reached()) {
      const queue = federation.queue(record);
      if (!this.backPressure.isPausedBy(queue) && !queue.publish(event, undefined))
        this.backPressure.pause([queue]);
    }
  }

  private sendLater(event: Message, until: Promise<void>): void {
    if (this.delayed >= MAX_DELAYED) return;
    this.delayed++;
    const send = (): void => this.send(event);
    void until.then(send, () => {}).finally(() => this.delayed--);
  }
}
