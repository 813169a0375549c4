/**
 * What every broker does for bridges, its own and other federations'. Where several routes of bridges lead from one
 * exchange to the same place, only one copy of a message is let in. The sending broker gives the copies one id, and the
 * receiving broker drops the spare ones.
 */
import type { Random } from '../../runtime/index.ts';
import { headersOf, textField, withHeaders } from '../../broker/codec/convert/index.ts';
import type { QueueRecord, Receipt } from '../../broker/federation/index.ts';
import type { Message } from '../../broker/model/index.ts';
import {
  type Interceptor,
  type Onward,
  type PublishResult,
  textOf,
  withoutBlindKeys,
} from '../../broker/core/index.ts';

export const BRIDGE_QUEUE_PREFIX = 'oigy.bridge.';
/** A random id that all copies of one publish share. Only a message that enters several bridges gets it. */
export const COPY_ID_HEADER = 'x-oigy-copy-id';
/** `MESSAGE ROUTE`, two digests. A bridge adds it for the broker that it publishes to, which takes it out again. */
export const ARRIVAL_HEADER = 'x-oigy-arrival';

const ARRIVAL_BYTES = Buffer.from(ARRIVAL_HEADER);
const ARRIVAL_VALUE = /^([\w-]{1,22}) ([\w-]{1,22})$/;
/** The headers that come with an arrival don't fit in fewer, so most messages needn't be searched. */
const LEAST_ARRIVAL_BYTES = 120;
const REMEMBERED_MESSAGES = 32_768;
const REMEMBERED_COPIES = 16;

const isBridgeQueue = ({ definition }: QueueRecord): boolean =>
  definition.name.startsWith(BRIDGE_QUEUE_PREFIX);

/** If a message goes to the queues of several bridges, returns a function that gives those queues a copy with an id. */
export function withCopyId(
  records: readonly QueueRecord[],
  stored: Message,
  random: Random,
): ((queue: QueueRecord) => Message) | undefined {
  let bridges = 0;
  for (const record of records) if (isBridgeQueue(record)) bridges++;
  if (bridges < 2) return undefined;
  const message = withoutBlindKeys(stored);
  if (headersOf(message).has(COPY_ID_HEADER)) return undefined;
  const marked = withHeaders(
    message,
    new Map([[COPY_ID_HEADER, textField(random.bytes(12).toString('base64url'))]]),
  );
  return (queue) => (isBridgeQueue(queue) ? marked : stored);
}

const countOf = (routes: readonly string[], route: string): number =>
  routes.filter((each) => each === route).length;

/** Drops the spare copies of bridged messages. It remembers by which routes the latest messages came. */
export class Arrivals implements Interceptor {
  /** Two generations, so that the older half can be forgotten at once. */
  private newer = new Map<string, readonly string[]>();
  private older = new Map<string, readonly string[]>();

  takes({ properties }: Message): boolean {
    return properties.length >= LEAST_ARRIVAL_BYTES && properties.includes(ARRIVAL_BYTES);
  }

  /**
   * A copy is dropped only if another route has brought more copies than its own. So a bridge that sends a message
   * again, because it wasn't stored, always gets it in, and dropping needn't wait for the first copy to be stored.
   */
  publish(vhost: string, message: Message, receipt: Receipt | undefined, publish: Onward): PublishResult {
    const [, digest, route] = ARRIVAL_VALUE.exec(textOf(headersOf(message).get(ARRIVAL_HEADER)) ?? '') ?? [];
    if (digest === undefined || route === undefined) return publish(message);
    const key = `${digest}${vhost}`;
    const routes = this.newer.get(key) ?? this.older.get(key) ?? [];
    const own = countOf(routes, route);
    const isSpare = routes.length < REMEMBERED_COPIES && routes.some((each) => countOf(routes, each) > own);
    const result = isSpare ? 'routed' : publish(withHeaders(message, new Map([[ARRIVAL_HEADER, undefined]])));
    if (typeof result !== 'string' || result === 'unroutable') return result;
    if (routes.length < REMEMBERED_COPIES) this.newer.set(key, [...routes, route]);
    if (this.newer.size >= REMEMBERED_MESSAGES / 2) [this.older, this.newer] = [this.newer, new Map()];
    if (isSpare) receipt?.settled(true);
    return result;
  }
}
