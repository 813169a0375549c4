/** The real-time subscriptions' part in a broker: their claims, their demands on recovery, and their listing. */
import type { Plugin } from '../../app/feature/index.ts';
import { freshnessOf, perVhost } from '../../app/http/api/index.ts';
import { byFields, ok, routesFor } from '../../app/http/index.ts';
import { claims } from './claims.ts';

export const plugin: Plugin = {
  claims,
  demands: (core) => core.hooksOf(claims).qos.demands,
  start(parts) {
    const { topology } = parts;
    const { management } = parts.core;
    const { qos } = parts.core.hooksOf(claims);
    // A user who doesn't monitor sees only the subscriptions to queues that it may know of.
    const listing = perVhost(parts, 'GET /api/subscriptions', async (call, isWanted) => {
      const { user } = call;
      const { isFresh, staleness } = freshnessOf(call);
      const rows = (await qos.list((id) => isFresh || !topology.isFar(id)))
        .filter(isWanted)
        .filter(({ vhost, queue }) => management.monitors(user) || management.queue(user, vhost, queue));
      const far = new Set(topology.members().flatMap(({ id, name }) => (topology.isFar(id) ? name : [])));
      for (const { node, delivered } of rows)
        if (delivered === null && far.has(node)) staleness.note(undefined);
      return ok(rows.sort(byFields('vhost', 'queue', 'node', 'consumer_tag')));
    });
    return {
      routes: routesFor('all', listing),
      async metrics(mostSeries) {
        const own = (await qos.list((id) => id === topology.self.id)).filter(
          ({ node }) => node === topology.self.name,
        );
        return (await import('./metrics.ts')).subscriptionMetrics(own, mostSeries);
      },
    };
  },
};
