/**
 * What a broker does for bridges, its own and other federations'. It gives its federation an id, by which a bridge
 * knows where a message has been. And where several routes of bridges lead from one exchange to the same place, it
 * lets only one copy of a message in.
 */
import type { Random } from '../../runtime/index.ts';
import { headersOf, textField, withHeaders } from '../../broker/codec/convert/index.ts';
import type { Catalog, QueueRecord, Receipt } from '../../broker/federation/index.ts';
import type { Message } from '../../broker/model/index.ts';
import type { PublishResult } from '../../broker/core/api.ts';
import { textOf } from '../../broker/core/fields.ts';
import { withoutBlindKeys } from '../../broker/core/routing/blind-copies.ts';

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

/** Makes the id if there is none yet. Call it only once the catalog has caught up. */
export function federationIdOf(catalog: Catalog, random: Random): string {
  const stored = catalog.value('federation', 'id')?.toString();
  if (stored !== undefined) return stored;
  const id = random.bytes(16).toString('hex');
  catalog.setValue('federation', 'id', Buffer.from(id));
  return id;
}

export const isBridgeQueue = ({ definition }: QueueRecord): boolean =>
  definition.name.startsWith('oigy.bridge.');

/** The message as the queues of bridges are to get it, if it goes to several. Otherwise undefined. */
export function copyForBridges(
  records: readonly QueueRecord[],
  stored: Message,
  random: Random,
): Message | undefined {
  let bridges = 0;
  for (const record of records) if (isBridgeQueue(record)) bridges++;
  if (bridges < 2) return undefined;
  const message = withoutBlindKeys(stored);
  if (headersOf(message).has(COPY_ID_HEADER)) return undefined;
  return withHeaders(message, new Map([[COPY_ID_HEADER, textField(random.bytes(12).toString('base64url'))]]));
}

export function mayBeArrival({ properties }: Message): boolean {
  return properties.length >= LEAST_ARRIVAL_BYTES && properties.includes(ARRIVAL_BYTES);
}

const countOf = (routes: readonly string[], route: string): number =>
  routes.filter((each) => each === route).length;

/** Remembers by which routes the latest messages came. */
export class Arrivals {
  /** Two generations, so that the older half can be forgotten at once. */
  private newer = new Map<string, readonly string[]>();
  private older = new Map<string, readonly string[]>();

  /**
   * A copy is dropped only if another route has brought more copies than its own. So a bridge that sends a message
   * again, because it wasn't stored, always gets it in, and dropping needn't wait for the first copy to be stored.
   */
  admit(
    vhost: string,
    message: Message,
    receipt: Receipt | undefined,
    publish: (message: Message) => PublishResult,
  ): PublishResult {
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
