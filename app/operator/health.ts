/**
 * Judges the federation's health for `/api/health`, from what this broker knows. That route needs no login, so the
 * reasons name no broker and no queue.
 */
import type { Health, Reason } from '../http/rows/index.ts';
import type { Sources } from './sources.ts';

const counted = (count: number): string => (count === 1 ? '1 queue' : `${count} queues`);
const queues = (count: number): string => `${counted(count)} ${count === 1 ? 'has' : 'have'}`;

function membership({ topology }: Sources): Reason[] {
  const members = topology.members().length;
  const reached = topology.members().filter(({ id }) => topology.reachable(id)).length;
  if (reached === members) return [];
  // One broker can't tell whether the others are down or it is cut off, so it goes by which side has the majority.
  return reached * 2 > members
    ? [{ kind: 'brokers_down', detail: `${members - reached} of ${members} brokers can't be reached` }]
    : [{ kind: 'island', detail: `this broker reaches ${reached - 1} of the ${members - 1} others` }];
}

function othersLow({ topology }: Sources): Reason[] {
  const members = topology.members();
  const low = members.filter(
    ({ id, room }) => room?.hasAlarm && id !== topology.self.id && topology.reachable(id),
  );
  if (low.length === 0) return [];
  const detail = `${low.length} of ${members.length} brokers can take no new copies, for want of disk or memory`;
  return [{ kind: 'brokers_low', detail }];
}

/**
 * Counts the queues whose home can't be reached. Of the rest, it counts those with messages out of reach, and those
 * with too few holders.
 */
export function queuesAtRisk({
  topology,
  federation,
}: Sources): Record<'down' | 'incomplete' | 'short', number> {
  const counts = { down: 0, incomplete: 0, short: 0 };
  const reached = new Set(topology.members().flatMap(({ id }) => (topology.reachable(id) ? [id] : [])));
  for (const record of federation.catalog.queues.all()) {
    if (record.definition.owner !== undefined) continue;
    if (!reached.has(record.placement.home)) {
      counts.down++;
      continue;
    }
    if (federation.inspector.strandedOn(record).length > 0) counts.incomplete++;
    if (federation.inspector.workingHolders(record).length < federation.inspector.wantedHolders(record))
      counts.short++;
  }
  return counts;
}

export function healthOf(sources: Sources): Health {
  const { disk, memory } = sources.alarm.isShortOf;
  const { down, incomplete, short } = queuesAtRisk(sources);
  const reasons = [...membership(sources), ...othersLow(sources)];
  if (down > 0) reasons.push({ kind: 'queues_down', detail: `${queues(down)} no home in reach` });
  if (incomplete > 0)
    reasons.push({
      kind: 'queues_incomplete',
      detail: `${counted(incomplete)} may have messages only on brokers out of reach`,
    });
  if (short > 0) reasons.push({ kind: 'too_few_copies', detail: `${queues(short)} too few copies` });
  if (disk) reasons.push({ kind: 'low_disk', detail: 'this broker is low on disk, and blocks publishers' });
  if (memory)
    reasons.push({ kind: 'low_memory', detail: 'this broker is low on memory, and blocks publishers' });
  if (sources.topology.self.draining)
    reasons.push({ kind: 'draining', detail: 'this broker takes no queues from others until it restarts' });
  return reasons.length === 0 ? { status: 'ok' } : { status: 'degraded', reasons };
}
