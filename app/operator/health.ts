/** Judges health from what this broker knows. `/api/health` needs no login, so the reasons name nothing. */
import type { Health, Reason } from '../http/rows/index.ts';
import type { Sources } from './sources.ts';

const counted = (count: number): string => (count === 1 ? '1 queue' : `${count} queues`);
const queues = (count: number): string => `${counted(count)} ${count === 1 ? 'has' : 'have'}`;
const linksHave = (count: number): string => (count === 1 ? '1 link has' : `${count} links have`);

/**
 * Counts the queues with no home in reach, and of the rest those with stranded messages or too few holders. What is
 * only due to a mobile broker or a whole site being out of reach is left out.
 */
export function queuesAtRisk(sources: Sources): Record<'down' | 'incomplete' | 'short', number> {
  const { topology, federation } = sources;
  const counts = { down: 0, incomplete: 0, short: 0 };
  const reached = new Set(topology.members().flatMap(({ id }) => (topology.reachable(id) ? [id] : [])));
  const absent = sources.links.absences();
  const present = topology.members().length - absent.size;
  for (const record of federation.catalog.queues.all()) {
    if (record.definition.owner !== undefined) continue;
    if (!reached.has(record.placement.home)) {
      if (!absent.has(record.placement.home)) counts.down++;
      continue;
    }
    if (federation.inspector.strandedOn(record).some((id) => !absent.has(id))) counts.incomplete++;
    const wanted = federation.inspector.wantedHolders(record);
    const excused = record.placement.holders.filter((id) => absent.has(id)).length;
    const working = federation.inspector.workingHolders(record).length;
    if (working + excused < (absent.size > 0 ? Math.min(wanted, present) : wanted)) counts.short++;
  }
  return counts;
}

export function healthOf(sources: Sources): Health {
  const { topology, alarm, links } = sources;
  const absent = links.absences();
  const cut = new Set(
    topology.members().flatMap(({ id, subnet }) => (absent.get(id) === 'cut_off' ? subnet : [])),
  ).size;
  // Mobile brokers count for no majority, and a site that is cut off has a reason of its own.
  const expected = topology
    .members()
    .filter(({ id, mobile }) => id === topology.self.id || !(mobile || absent.has(id)));
  const all = expected.length;
  const others = expected.filter(({ id }) => id !== topology.self.id && topology.reachable(id));
  const statuses = [...links.statuses().values()];
  const spent = statuses.filter((link) => link.spent).length;
  const near = statuses.filter((link) => !link.spent && link.budget?.state === 'near').length;
  const lost = all - others.length - 1;
  const low = others.filter(({ room }) => room?.hasAlarm).length;
  // One broker can't tell whether the others are down or it is cut off, so it goes by which side has the majority.
  const isIsland = lost * 2 >= all;
  const { down, incomplete, short } = queuesAtRisk(sources);
  const checks: [kind: Reason['kind'], holds: boolean, detail: string][] = [
    ['island', isIsland, `this broker reaches ${others.length} of the ${all - 1} others`],
    ['brokers_down', lost > 0 && !isIsland, `${lost} of ${all} brokers can't be reached`],
    ['sites_cut_off', cut > 0, `${cut === 1 ? '1 site is' : `${cut} sites are`} out of reach`],
    ['budget_spent', spent > 0, `${linksHave(spent)} used up the month's budget, so messages wait`],
    ['budget_near', near > 0, `${linksHave(near)} used 80% of the month's budget`],
    ['brokers_low', low > 0, `${low} of ${all} brokers can take no new copies, for want of disk or memory`],
    ['queues_down', down > 0, `${queues(down)} no home in reach`],
    [
      'queues_incomplete',
      incomplete > 0,
      `${counted(incomplete)} may have messages only on brokers out of reach`,
    ],
    ['too_few_copies', short > 0, `${queues(short)} too few copies`],
    ['low_disk', alarm.isShortOf.disk, 'this broker is low on disk, and blocks publishers'],
    ['low_memory', alarm.isShortOf.memory, 'this broker is low on memory, and blocks publishers'],
    ['draining', topology.self.draining, 'this broker takes no queues from others until it restarts'],
  ];
  const reasons = checks.flatMap(([kind, holds, detail]) => (holds ? [{ kind, detail }] : []));
  return reasons.length === 0 ? { status: 'ok' } : { status: 'degraded', reasons };
}
