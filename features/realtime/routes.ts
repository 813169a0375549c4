/** Subscriptions with a contract, on all brokers. One who doesn't monitor sees those of the queues that it may know of. */
import { checkVhost, type Parts } from '../../app/http/api/index.ts';
import { byFields, ok, type Route } from '../../app/http/index.ts';

export function subscriptionRoutes(parts: Parts): Route[] {
  const { management } = parts.core;
  const handle: Route['handle'] = async ({ user }, vhost?: string) => {
    if (vhost !== undefined) checkVhost(parts, user, vhost);
    const rows = (await parts.qos.list()).filter(
      (row) =>
        (vhost === undefined || row.vhost === vhost) &&
        (management.monitors(user) || management.queue(user, row.vhost, row.queue) !== undefined),
    );
    return ok(rows.sort(byFields('vhost', 'queue', 'node', 'consumer_tag')));
  };
  return [
    { method: 'GET', path: '/api/subscriptions', handle, forAll: true },
    { method: 'GET', path: '/api/subscriptions/*', handle, forAll: true },
  ];
}
