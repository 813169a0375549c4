/** What `oigy subscriptions` does. */
import type { RemoteFlags } from '../../app/cli/declare/index.ts';
import { bytesText, ifKnown, showTable, vhostColumn } from '../../app/cli/output/index.ts';
import { printList } from '../../app/cli/remote/index.ts';
import type { SubscriptionListing } from './subscriptions/index.ts';

export async function subscriptions(flags: RemoteFlags): Promise<void> {
  await printList<SubscriptionListing>(flags, '/api/subscriptions', (rows) => {
    showTable(
      flags,
      rows,
      {
        ...vhostColumn(rows),
        queue: ({ queue }) => queue,
        broker: ({ node }) => node,
        class: ({ contract }) => contract.class,
        budget: ({ contract: { bytes, period_ms } }) =>
          bytes && period_ms ? `${bytesText(bytes)} / ${period_ms} ms` : undefined,
        deadline: ({ contract }) => ifKnown(contract.deadline_ms, (ms) => `${ms} ms`),
        delivered: ({ delivered }) => delivered,
        missed: ({ missed }) => missed,
        dropped: ({ dropped }) => dropped,
        p99: ({ latency_ms }) => ifKnown(latency_ms.p99, (ms) => `${ms} ms`),
        state: ({ state, reason }) => ({
          text: reason ? `${state}: ${reason}` : state,
          style: state === 'admitted' ? 'green' : 'red',
        }),
      },
      'No consumer has a QoS contract.',
    );
  });
}
