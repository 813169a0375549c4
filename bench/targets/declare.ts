/** Declares a flow's queues, exchange and bindings on a real broker over AMQP 0-9-1, and deletes them again. */
import type { Channel } from 'amqplib';
import { messageOf } from '../../runtime/index.ts';
import type { Route } from '../generator/index.ts';
import { connect091 } from '../load/index.ts';
import type { Arguments, Flow } from '../scenario/index.ts';

/** Each declare waits for a disk, so many channels work in parallel. */
const MAX_CHANNELS = 200;

/** The names of a flow's exchange and queues, which all start with `stem`. */
export function routeOf(flow: Flow, stem: string): Route {
  const queues = flow.queues === 1 ? [stem] : Array.from({ length: flow.queues }, (_, at) => `${stem}.${at}`);
  if (flow.routing === 'queue') return { exchange: '', keys: queues, queues };
  const keys = Array.from(
    { length: flow.routing === 'topic' ? flow.bindings : 1 },
    (_, at) => `site.${at}.reading`,
  );
  return { exchange: stem, keys, queues };
}

type Each = <Item>(
  items: readonly Item[],
  act: (channel: Channel, item: Item, at: number) => Promise<unknown>,
) => Promise<void>;

async function withChannels(url: string, wanted: number, use: (each: Each) => Promise<void>): Promise<void> {
  const { model, watched } = await connect091(url);
  try {
    const opening = Array.from({ length: Math.min(wanted, MAX_CHANNELS) }, () => model.createChannel());
    const channels = (await Promise.all(opening)).map((channel) => channel.on('error', watched.drop));
    await use(async (items, act) => {
      const left = items.entries();
      const work = async (channel: Channel): Promise<void> => {
        for (const [at, item] of left) await act(channel, item, at);
      };
      await Promise.all(channels.map(work));
    });
  } finally {
    await watched.close();
  }
}

export async function declare(url: string, flow: Flow, route: Route, added: Arguments): Promise<Route> {
  const { exchange, queues, keys } = route;
  if (flow.address !== undefined) return route;
  const patterns =
    flow.routing === 'topic' ? keys.map((key) => key.replace(/reading$/, '*')) : queues.map(() => '');
  try {
    await withChannels(url, patterns.length, async (each) => {
      const options = { durable: true, arguments: { ...added, ...flow.queueArguments } };
      await each(queues, (channel, queue) => channel.assertQueue(queue, options));
      if (exchange === '') return;
      await each([exchange], (channel) => channel.assertExchange(exchange, flow.routing, { durable: true }));
      await each(patterns, (channel, pattern, at) =>
        channel.bindQueue(queues[at % queues.length] as string, exchange, pattern),
      );
    });
  } catch (error) {
    throw new Error(`can't declare the queues of ${flow.name}: ${messageOf(error)}`);
  }
  return route;
}

export function undeclare(url: string, { exchange, queues }: Route): Promise<void> {
  return withChannels(url, queues.length, async (each) => {
    await each(queues, (channel, queue) => channel.deleteQueue(queue));
    if (exchange !== '') await each([exchange], (channel) => channel.deleteExchange(exchange));
  });
}
