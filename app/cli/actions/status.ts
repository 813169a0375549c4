/** What `oigy status` and `oigy health` do: they sum up the federation's state, or ask for one broker's. */
import type { Feature } from '../../feature/index.ts';
import type { Health, NodeRow, Overview, Reason } from '../../http/rows/index.ts';
import type { RemoteFlags } from '../declare/index.ts';
import { AMISS, counted, paint, printable, say, show } from '../output/index.ts';
import { ask, freshIf, remoteOf, tellStaleness } from '../remote/index.ts';
import { nodeTable } from './views.ts';

/** Why the federation is degraded. A broker's health covers only itself, so the others' alarms come from `nodes`. */
function reasonsOf({ health, node }: Overview, nodes: readonly NodeRow[]): Reason[] {
  const others = nodes.filter(({ name }) => name !== node);
  const each = (kind: Reason['kind'], applies: (row: NodeRow) => unknown, state: string): Reason[] =>
    others.filter(applies).map(({ name }) => ({ kind, detail: `${name} ${state}` }));
  const low = [
    ...each('low_disk', (row) => row.disk_free_alarm, 'is low on disk, and blocks publishers'),
    ...each('low_memory', (row) => row.mem_alarm, 'is low on memory, and blocks publishers'),
  ];
  const own = health.status === 'ok' ? [] : health.reasons;
  return [
    // The general `brokers_low` is needless when the list of nodes says which brokers are low, and on what.
    ...own.filter(({ kind }) => kind !== 'brokers_low' || low.length === 0),
    ...low,
    ...each(
      'draining',
      (row) => row.running && row.being_drained,
      'takes no queues from others until it restarts',
    ),
  ];
}

function tellTotals(overview: Overview): void {
  const { object_totals: objects, queue_totals: messages, message_stats: stats } = overview;
  const kinds = ['queue', 'exchange', 'connection', 'consumer'] as const;
  say(kinds.map((kind) => counted(objects[`${kind}s`], kind)).join(', '));
  say(
    `${counted(messages.messages_ready, 'message')} ready, ${messages.messages_unacknowledged} unacknowledged`,
  );
  // A broker of link version 1 has no outboxes, and doesn't say so.
  const waiting = (overview as Partial<Overview>).outbox?.messages;
  if (waiting) say(`${counted(waiting, 'message')} waiting to cross a far link: see oigy links`);
  say(`${stats.publish_details.rate}/s published, ${stats.deliver_get_details.rate}/s delivered`);
}

/** Succeeds on any answer, since a supervisor that calls it must not restart a broker that is only degraded. */
export async function health(flags: RemoteFlags): Promise<void> {
  const answer = await ask<Health>(flags, 'GET', '/api/health');
  show(flags, answer, () => say(printable(answer.status)));
}

export async function status(features: readonly Feature[], flags: RemoteFlags): Promise<number> {
  const remote = await remoteOf(flags);
  const overview = await remote.get<Overview>(freshIf(flags, '/api/overview'));
  // Not every user may list the brokers, but the rest of the status is open to all.
  const nodes = await remote.listUnless<NodeRow>(403, '/api/nodes');
  const reasons: { kind: string; detail: string }[] = reasonsOf(overview, nodes);
  for (const { commands } of features) reasons.push(...((await commands?.problems?.(remote)) ?? []));
  const verdict = reasons.length === 0 ? 'ok' : 'degraded';
  const { node, object_totals, queue_totals, message_stats, outbox } = overview;
  show(
    flags,
    { status: verdict, reasons, node, nodes, object_totals, queue_totals, message_stats, outbox },
    () => {
      say(
        `The federation is ${paint(verdict === 'ok' ? 'green' : 'red', verdict)}, as ${printable(node)} sees it.`,
      );
      for (const { detail } of reasons) say(`  - ${printable(detail)}`);
      say();
      if (nodes.length > 0) {
        nodeTable(nodes);
        say();
      }
      tellTotals(overview);
    },
  );
  tellStaleness(flags, remote);
  return verdict === 'ok' ? 0 : AMISS;
}
