/** The real-time subscriptions' part in a broker: their claims, their demands on recovery, and their listing. */
import type { Plugin } from '../../app/feature/index.ts';
import { perVhost } from '../../app/http/api/index.ts';
import { byFields, ok } from '../../app/http/index.ts';
import { claims } from './claims.ts';

const LISTING = { method: 'GET', path: '/api/subscriptions', forAll: true } as const;

export const plugin: Plugin = {
  claims,
  demands: (core) => core.hooksOf(claims).qos.demands,
  start(parts) {
    const { core, topology } = parts;
    const { qos } = core.hooksOf(claims);
    return {
      // A user who doesn't monitor sees only the subscriptions to queues that it may know of.
      routes: perVhost(parts, LISTING, async ({ user }, isWanted) => {
        const rows = (await qos.list())
          .filter(isWanted)
          .filter((row) => core.management.monitors(user) || core.management.queue(user, row.vhost, row.queue));
        return ok(rows.sort(byFields('vhost', 'queue', 'node', 'consumer_tag')));
      }),
      async metrics(mostSeries) {
        const own = (await qos.list()).filter(({ node }) => node === topology.self.name);
        return (await import('./metrics.ts')).subscriptionMetrics(own, mostSeries);
      },
    };
  },
};
