/** The exchanges, queues and bindings that a stream of messages can pass through. */
import type { Options } from 'amqplib';
import { type Stage, times } from './stage.ts';

/** How one message is published, and where it must arrive. */
export interface Address {
  readonly exchange: string;
  readonly key: string;
  readonly properties?: Options.Publish;
  /** Indexes into `queues`. */
  readonly to: readonly number[];
}

export interface Route {
  /** The queues to consume from. */
  readonly queues: readonly string[];
  addressOf(serial: number): Address;
}

/** Declares a route. Every queue gets `common` among its arguments. */
export type Routing = (stage: Stage, common: object) => Promise<Route>;

/** Through the default exchange to each of the queues in turn. */
export function toQueues(
  count: number,
  own = {},
  propertiesOf?: (serial: number) => Options.Publish,
): Routing {
  return async (stage, common) => {
    const queues = await times(count, () => stage.queue({ ...common, ...own }));
    return {
      queues,
      addressOf: (serial) => ({
        exchange: '',
        key: queues[serial % count] as string,
        properties: propertiesOf?.(serial) ?? {},
        to: [serial % count],
      }),
    };
  };
}

export function fanOut(count: number): Routing {
  return async (stage, common) => {
    const exchange = await stage.exchange('fanout');
    const queues = await times(count, () => stage.queue(common));
    for (const queue of queues) await stage.bind(queue, exchange, '');
    const address = { exchange, key: '', to: [...queues.keys()] };
    return { queues, addressOf: () => address };
  };
}

/** An exchange with a binding for each device, spread over ten queues. Each message matches one binding. */
function byDevice(
  type: string,
  devices: number,
  bindingOf: (device: number) => [key: string, bindingArguments?: object],
  addressOf: (device: number) => Pick<Address, 'key' | 'properties'>,
): Routing {
  return async (stage, common) => {
    const exchange = await stage.exchange(type);
    const queues = await times(10, () => stage.queue(common));
    const addresses = await times(devices, async (device) => {
      const at = device % queues.length;
      await stage.bind(queues[at] as string, exchange, ...bindingOf(device));
      return { exchange, ...addressOf(device), to: [at] };
    });
    return { queues, addressOf: (serial) => addresses[serial % devices] as Address };
  };
}

export function byTopic(bindings: number): Routing {
  return byDevice(
    'topic',
    bindings,
    (device) => [device % 2 === 0 ? `site.*.device${device}.#` : `site.north.device${device}.*`],
    (device) => ({ key: `site.north.device${device}.temperature` }),
  );
}

export function byHeaders(bindings: number): Routing {
  return byDevice(
    'headers',
    bindings,
    (device) => ['', { 'x-match': 'all', site: 'north', device: `d${device}` }],
    (device) => ({ key: '', properties: { headers: { site: 'north', device: `d${device}`, unit: 'K' } } }),
  );
}

/** Through a first queue, whose messages a consumer rejects or which expire there, to its dead-letter queue. */
export function deadLettered(cause: 'rejected' | 'expired'): Routing {
  return async (stage, common) => {
    const last = await stage.queue(common);
    const first = await stage.queue({
      ...common,
      'x-dead-letter-exchange': '',
      'x-dead-letter-routing-key': last,
      ...(cause === 'expired' && { 'x-message-ttl': 10 }),
    });
    if (cause === 'rejected') {
      await stage.spread();
      const channel = await stage.channel('consumer');
      await channel.prefetch(100);
      await channel.consume(first, (message) => message && channel.reject(message, false));
    }
    const address = { exchange: '', key: first, to: [0] };
    return { queues: [last], addressOf: () => address };
  };
}
