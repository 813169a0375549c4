/** Declares `oigy subscriptions`, and tells `oigy status` of the subscriptions whose contracts aren't being kept. */
import {
  actionsOf,
  type FeatureCommands,
  FRESH,
  HELP_GROUPS,
  remoteCommand,
} from '../../app/cli/declare/index.ts';
import type { SubscriptionListing } from './subscriptions/index.ts';

const run = actionsOf(() => import('./run-command.ts'));

export const commands: FeatureCommands = {
  declare: (program) =>
    remoteCommand(
      program,
      'subscriptions',
      'list the consumers that have a QoS contract',
      'oigy subscriptions',
    )
      .option(...FRESH)
      .helpGroup(HELP_GROUPS.looking)
      .action(run('subscriptions')),
  problems: async (api) =>
    (await api.get<SubscriptionListing[]>('/api/subscriptions'))
      .filter(({ state }) => state === 'degraded')
      .map(({ queue, reason }) => ({
        kind: 'subscription_degraded',
        detail: `a subscription to ${queue} is degraded: ${reason}`,
      })),
};
