import type { FailoverClient } from './failover.ts';
import type { SpaceEvent } from './types.ts';

interface Page<Seen> {
  readonly events: readonly SpaceEvent<Seen>[];
  readonly cursor: string;
  readonly missed: boolean;
}

/** Implements `Space.watch` by long polling. It resolves once it has a cursor, so no later event can be missed. */
export async function watch<Seen>(
  client: FailoverClient,
  filter: object,
  signal: AbortSignal | undefined,
): Promise<AsyncIterable<SpaceEvent<Seen>>> {
  const pageAfter = async (cursor?: string, untilMs?: number): Promise<Page<Seen>> => {
    const { answer } = await client.call({ op: 'events', body: { ...filter, cursor }, untilMs, signal });
    return answer as unknown as Page<Seen>;
  };
  async function* eventsFrom(first: Page<Seen>): AsyncGenerator<SpaceEvent<Seen>> {
    try {
      for (let page = first; ; page = await pageAfter(page.cursor, Infinity)) {
        if (page.missed) yield { type: 'missed' };
        yield* page.events;
      }
    } catch (error) {
      if (!signal?.aborted) throw error;
    }
  }
  return eventsFrom(await pageAfter());
}
