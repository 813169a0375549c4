import type { NodeRow, Overview } from '../../http/api/index.ts';
import type { Reason } from '../../operator/index.ts';
import type { FeatureCommands, RemoteFlags } from '../declare/index.ts';
import { AMISS, counted, paint, printable, say, show } from '../output/index.ts';
import { Refusal, remoteOf } from '../remote/index.ts';
import { nodeTable } from './views.ts';

/** A broker's health is its own. That another is short of something shows only in the list of nodes. */
function reasonsOf({ health, node }: Overview, nodes: readonly NodeRow[]): Reason[] {
  const others = nodes.filter(({ name }) => name !== node);
  const lowOn = (kind: Reason['kind'], resource: string, rows: NodeRow[]): Reason[] =>
    rows.map(({ name }) => ({ kind, detail: `${name} is low on ${resource}, and blocks publishers` }));
  return [
    // The list of nodes, for those who may see it, says which brokers are low and on what.
    ...(health.status === 'ok' ? [] : health.reasons).filter(
      ({ kind }) =>
        kind !== 'brokers_low' ||
        !others.some((row) => row.disk_free_alarm === true || row.mem_alarm === true),
    ),
    ...lowOn(
      'low_disk',
      'disk',
      others.filter(({ disk_free_alarm }) => disk_free_alarm),
    ),
    ...lowOn(
      'low_memory',
      'memory',
      others.filter(({ mem_alarm }) => mem_alarm),
    ),
    ...others.flatMap(({ name, running, being_drained }): Reason[] =>
      running && being_drained
        ? [{ kind: 'draining', detail: `${name} takes no queues from others until it restarts` }]
        : [],
    ),
  ];
}

function tellTotals({
  object_totals: objects,
  queue_totals: messages,
  message_stats: stats,
}: Overview): void {
  const kinds = ['queue', 'exchange', 'connection', 'consumer'] as const;
  say(kinds.map((kind) => counted(objects[`${kind}s`], kind)).join(', '));
  say(
    `${counted(messages.messages_ready, 'message')} ready, ${messages.messages_unacknowledged} unacknowledged`,
  );
  say(`${stats.publish_details.rate}/s published, ${stats.deliver_get_details.rate}/s delivered`);
}

/** For a supervisor, which must not restart a broker that is only degraded. So any answer is a success. */
export async function health(flags: RemoteFlags): Promise<void> {
  const answer = await (await remoteOf(flags)).get<Overview['health']>('/api/health');
  show(flags, answer, () => say(printable(answer.status)));
}

export async function status(features: readonly FeatureCommands[], flags: RemoteFlags): Promise<number> {
  const remote = await remoteOf(flags);
  const overview = await remote.get<Overview>('/api/overview');
  const nodes = await remote.get<NodeRow[]>('/api/nodes').catch((error: unknown) => {
    // Any user may see the rest.
    if (error instanceof Refusal && error.status === 403) return [];
    throw error;
  });
  const reasons: { kind: string; detail: string }[] = reasonsOf(overview, nodes);
  for (const commands of features) reasons.push(...((await commands.problems?.(remote)) ?? []));
  const verdict = reasons.length === 0 ? 'ok' : 'degraded';
  const { node, object_totals, queue_totals, message_stats } = overview;
  show(flags, { status: verdict, reasons, node, nodes, object_totals, queue_totals, message_stats }, () => {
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
  });
  return verdict === 'ok' ? 0 : AMISS;
}
