/** The route `/api/links`: the far links of this broker's site, and what waits to cross each. */
import type { Waiting } from '../../../broker/index.ts';
import { byFields, type Route, routesFor } from '../route.ts';
import type { Backlog, SiteLinkRow } from '../rows/index.ts';
import { listedRows } from './listing.ts';
import type { Parts } from './parts.ts';

const MOST_LISTED_OUTBOXES = 100;

/** Groups outboxes by a key of each. */
export function outboxesBy(
  all: readonly Waiting[],
  keyOf: (outbox: Waiting) => string,
): Map<string, Waiting[]> {
  const groups = new Map<string, Waiting[]>();
  for (const outbox of all) {
    const key = keyOf(outbox);
    groups.set(key, groups.get(key) ?? []);
    groups.get(key)?.push(outbox);
  }
  return groups;
}

export const queueKeyOf = ({ vhost, queue }: Pick<Waiting, 'vhost' | 'queue'>): string =>
  JSON.stringify([vhost, queue]);

export function backlogOf(outboxes: readonly Waiting[] = []): Backlog {
  return {
    messages: outboxes.reduce((sum, { messages }) => sum + messages, 0),
    bytes: outboxes.reduce((sum, { bytes }) => sum + bytes, 0),
    oldest_age_ms: Math.round(outboxes.reduce((most, { oldestAgeMs }) => Math.max(most, oldestAgeMs), 0)),
  };
}

/** Groups outboxes by the key of the link that their messages need next. */
export function outboxesByLink({ links }: Parts, all: readonly Waiting[]): Map<string, Waiting[]> {
  const homes = new Map(
    Array.from(new Set(all.map(({ home }) => home)), (home) => [home, links.linkTo(home)]),
  );
  return outboxesBy(all, ({ home }) => homes.get(home) as string);
}

/** Sums outboxes by the queue that they are for, and gives the `most` longest. */
export function longestBacklogs(outboxes: readonly Waiting[], most: number): SiteLinkRow['queues'] {
  return Array.from(outboxesBy(outboxes, queueKeyOf).values(), (group) => {
    const [{ vhost, queue }] = group as [Waiting];
    return { vhost, name: queue, ...backlogOf(group) };
  })
    .sort((a, b) => b.messages - a.messages)
    .slice(0, most);
}

export function linkRoutes(parts: Parts): Route[] {
  return routesFor('monitors', {
    'GET /api/links': async ({ query }) => {
      const waiting = outboxesByLink(parts, await parts.operator.outboxes());
      const rows = Array.from(parts.links.statuses(), ([link, status]): SiteLinkRow => {
        const outboxes = waiting.get(link) ?? [];
        return {
          ...status,
          waiting: backlogOf(outboxes),
          queues: longestBacklogs(outboxes, MOST_LISTED_OUTBOXES),
        };
      });
      return listedRows(query, rows.sort(byFields('name')));
    },
  });
}
