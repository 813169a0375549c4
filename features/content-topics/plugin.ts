/** The content topics' part in a broker: their exchange type, and the HTTP route that lists and counts them. */
import type { Plugin } from '../../app/feature/index.ts';
import { listed, type Parts, perVhost, freshnessOf } from '../../app/http/api/index.ts';
import { byFields, type Route, routesFor } from '../../app/http/index.ts';
import type { BindingDefinition } from '../../broker/index.ts';
import { claims } from './claims.ts';
import { type ContentCounts, contentCounts, describeTopic } from './topics.ts';

/** Messages are matched at the broker where they are published, so each figure is a sum over all brokers. */
function countsFor(binding: BindingDefinition, ofExchange: readonly ContentCounts[]): object {
  const topics = ofExchange.flatMap((counts) => counts.topics[binding.arguments.toString('base64')] ?? []);
  return {
    matched: topics.reduce((sum, { matched }) => sum + matched, 0),
    over_budget: topics.reduce((sum, { overBudget }) => sum + overBudget, 0),
    unparsable: ofExchange.reduce((sum, { unparsable }) => sum + unparsable, 0),
    unparsable_reason: ofExchange.find(({ problem }) => problem !== undefined)?.problem ?? null,
  };
}

function topicRoutes(parts: Parts): Route[] {
  const { core, federation, operator } = parts;
  const allCounts = operator.shareRows('contentCounts', () => contentCounts(federation.catalog, core));
  const table = perVhost(parts, 'GET /api/topics', async (call, isWanted) => {
    const { user, query } = call;
    const items = core.management
      .bindings(user)
      .filter(isWanted)
      .sort(byFields('vhost', 'source', 'routingKey', 'destination'))
      .flatMap((binding) => {
        const topic = describeTopic(federation.catalog, binding);
        return topic === undefined ? [] : [{ binding, topic }];
      });
    const byExchange = new Map<string, ContentCounts[]>();
    for (const counts of items.length === 0 ? [] : await allCounts(freshnessOf(call))) {
      const key = JSON.stringify([counts.vhost, counts.exchange]);
      byExchange.set(key, [...(byExchange.get(key) ?? []), counts]);
    }
    const rowOf = ({ binding, topic }: (typeof items)[number]): object => ({
      ...topic,
      ...countsFor(binding, byExchange.get(JSON.stringify([topic.vhost, topic.exchange])) ?? []),
    });
    return listed(query, { items, nameOf: ({ topic }) => topic.name, rowsOf: (some) => some.map(rowOf) });
  });
  return routesFor('all', table);
}

export const plugin: Plugin = { claims, start: (parts) => ({ routes: topicRoutes(parts) }) };
