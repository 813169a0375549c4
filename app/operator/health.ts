/** Whether a broker is well, from what it knows itself. Anyone may ask, so the reasons name nothing. */
import type { Sources } from './sources.ts';

export interface Reason {
  readonly kind:
    | 'island'
    | 'brokers_down'
    | 'queues_down'
    | 'too_few_copies'
    | 'low_disk'
    | 'low_memory'
    | 'draining';
  readonly detail: string;
}

export type Health =
  { readonly status: 'ok' } | { readonly status: 'degraded'; readonly reasons: readonly Reason[] };

const queues = (count: number): string => (count === 1 ? '1 queue has' : `${count} queues have`);

function membership({ topology }: Sources): Reason[] {
  const members = topology.members().length;
  const reached = topology.members().filter(({ id }) => topology.reachable(id)).length;
  if (reached === members) return [];
  // From here, brokers that are down and brokers that are cut off look the same.
  return reached * 2 > members
    ? [{ kind: 'brokers_down', detail: `${members - reached} of ${members} brokers can't be reached` }]
    : [{ kind: 'island', detail: `this broker reaches ${reached - 1} of the ${members - 1} others` }];
}

/** How many queues have no home in reach, and how many of the others have too few holders. */
export function queuesAtRisk({ topology, federation }: Sources): { down: number; short: number } {
  const counts = { down: 0, short: 0 };
  const reached = new Set(topology.members().flatMap(({ id }) => (topology.reachable(id) ? [id] : [])));
  for (const record of federation.catalog.queues.all()) {
    const { home, holders } = record.placement;
    if (record.definition.owner !== undefined) continue;
    if (!reached.has(home)) counts.down++;
    else if (holders.filter((id) => reached.has(id)).length < federation.oversight.wantedHolders(record))
      counts.short++;
  }
  return counts;
}

export function healthOf(sources: Sources): Health {
  const { disk, memory } = sources.alarm.isShortOf;
  const { down, short } = queuesAtRisk(sources);
  const reasons = membership(sources);
  if (down > 0) reasons.push({ kind: 'queues_down', detail: `${queues(down)} no home in reach` });
  if (short > 0) reasons.push({ kind: 'too_few_copies', detail: `${queues(short)} too few copies` });
  if (disk) reasons.push({ kind: 'low_disk', detail: 'this broker is low on disk, and blocks publishers' });
  if (memory)
    reasons.push({ kind: 'low_memory', detail: 'this broker is low on memory, and blocks publishers' });
  if (sources.topology.self.draining)
    reasons.push({ kind: 'draining', detail: 'this broker takes no queues from others until it restarts' });
  return reasons.length === 0 ? { status: 'ok' } : { status: 'degraded', reasons };
}
