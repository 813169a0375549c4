import type { BindingDefinition, ContentCounts } from '../../broker/index.ts';
import { checkVhost, listed, type Parts } from '../../app/http/api/index.ts';
import { byFields, type Route } from '../../app/http/index.ts';

/** Messages are matched where they are published, so each figure is a sum over the brokers. */
function countsFor(binding: BindingDefinition, ofExchange: readonly ContentCounts[]): object {
  const topics = ofExchange.flatMap((counts) => counts.topics[binding.arguments.toString('base64')] ?? []);
  return {
    matched: topics.reduce((sum, { matched }) => sum + matched, 0),
    over_budget: topics.reduce((sum, { overBudget }) => sum + overBudget, 0),
    unparsable: ofExchange.reduce((sum, { unparsable }) => sum + unparsable, 0),
    unparsable_reason: ofExchange.find(({ problem }) => problem !== undefined)?.problem ?? null,
  };
}

export function topicRoutes(parts: Parts): Route[] {
  const { management } = parts.core;
  const handle: Route['handle'] = async ({ user, query }, vhost?: string) => {
    if (vhost !== undefined) checkVhost(parts, user, vhost);
    const items = management
      .bindings(user)
      .filter((binding) => vhost === undefined || binding.vhost === vhost)
      .sort(byFields('vhost', 'source', 'routingKey', 'destination'))
      .flatMap((binding) => {
        const topic = management.topics.describe(binding);
        return topic === undefined ? [] : [{ binding, topic }];
      });
    const byExchange = new Map<string, ContentCounts[]>();
    for (const counts of items.length === 0 ? [] : await parts.operator.contentCounts()) {
      const key = JSON.stringify([counts.vhost, counts.exchange]);
      byExchange.set(key, [...(byExchange.get(key) ?? []), counts]);
    }
    const rowOf = ({ binding, topic }: (typeof items)[number]): object => ({
      ...topic,
      ...countsFor(binding, byExchange.get(JSON.stringify([topic.vhost, topic.exchange])) ?? []),
    });
    return listed(query, { items, nameOf: ({ topic }) => topic.name, rowsOf: (some) => some.map(rowOf) });
  };
  return ['/api/topics', '/api/topics/*'].map((path) => ({ method: 'GET', path, forAll: true, handle }));
}
