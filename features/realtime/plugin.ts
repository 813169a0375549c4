/** The real-time subscriptions' part in a broker: their claims, their demands on recovery, and their listing. */
import type { Plugin } from '../../app/feature/index.ts';
import { perVhost } from '../../app/http/api/index.ts';
import { byFields, ok, routesFor } from '../../app/http/index.ts';
import { claims } from './claims.ts';

export const plugin: Plugin = {
  claims,
  demands: (core) => core.hooksOf(claims).qos.demands,
  start(parts) {
    const { management } = parts.core;
    const { qos } = parts.core.hooksOf(claims);
    // A user who doesn't monitor sees only the subscriptions to queues that it may know of.
    const listing = perVhost(parts, 'GET /api/subscriptions', async ({ user }, isWanted) => {
      const rows = (await qos.list())
        .filter(isWanted)
        .filter(({ vhost, queue }) => management.monitors(user) || management.queue(user, vhost, queue));
      return ok(rows.sort(byFields('vhost', 'queue', 'node', 'consumer_tag')));
    });
    return {
      routes: routesFor('all', listing),
      async metrics(mostSeries) {
        const own = (await qos.list()).filter(({ node }) => node === parts.topology.self.name);
        return (await import('./metrics.ts')).subscriptionMetrics(own, mostSeries);
      },
    };
  },
};
