/** Compares what a far neighbour knows with what this broker does, to tell how much it needs the difference. */
import { isDeepStrictEqual } from 'node:util';
import type { BrokerId, Member } from '../mesh.ts';
import type { Directory } from './directory.ts';
import { FLAGS } from './grade.ts';
import type { Crossing } from './groups.ts';
import { type MemberRecord, supersedes } from './record.ts';

/**
 * A gain is something that the neighbour could use if it knew. Of a loss, it will learn when it tries.
 * `here` is this broker's own site.
 */
export type NewsKind = `${'gain' | 'loss'} ${'here' | 'elsewhere'}`;

export interface News {
  /** The records that the neighbour lacks. */
  readonly records: readonly MemberRecord[];
  /** The reachable brokers that it can't reach. */
  readonly arrivals: readonly BrokerId[];
  readonly kinds: ReadonlySet<NewsKind>;
  /** Whether its routes may use links that are gone, or cost otherwise. If not, only measurements have changed. */
  readonly changesRoutes: boolean;
}

function essenceOf({ member, forgotten, calls }: MemberRecord): unknown {
  return [{ ...member, room: member.room?.hasAlarm === true }, forgotten, calls];
}

function linksOf({ links }: MemberRecord): string {
  return links.map(({ boot, grade }) => `${boot}/${grade & FLAGS}`).join();
}

function nameOf({ ends: [a, b], grade }: Crossing): string {
  return `${a.record.boot} ${b.record.boot} ${grade & FLAGS}`;
}

/** `view` has the records that `peer` is known to have. */
export function findNews(actual: Directory, view: Directory, self: Member, peer: BrokerId): News {
  const records = actual.records().filter((record) => {
    const told = view.get(record.member.id);
    return told === undefined || supersedes(record, told);
  });
  const kinds = new Set<NewsKind>();
  if (records.length === 0) return { records, arrivals: [], kinds, changesRoutes: false };
  const now = actual.groupsFrom(self.id);
  const before = view.get(self.id) && view.groupsFrom(self.id);
  const isHere = (id: BrokerId): boolean => now.own.ids.includes(id) || before?.own.ids.includes(id) === true;
  const placeOf = (id: BrokerId): 'here' | 'elsewhere' => (isHere(id) ? 'here' : 'elsewhere');
  let changesRoutes = false;
  for (const record of records) {
    const told = view.get(record.member.id);
    if (told === undefined || !isDeepStrictEqual(essenceOf(told), essenceOf(record)))
      kinds.add(`gain ${placeOf(record.member.id)}`);
    changesRoutes ||= told === undefined || linksOf(told) !== linksOf(record);
  }
  const arrivals = [...now.byBroker.keys()].filter((id) => !before?.byBroker.has(id));
  for (const id of arrivals) kinds.add(`gain ${placeOf(id)}`);
  for (const id of before?.byBroker.keys() ?? []) if (!now.byBroker.has(id)) kinds.add(`loss ${placeOf(id)}`);
  const known = new Set(before?.crossings.map(nameOf));
  const ends = [now.own, now.byBroker.get(peer)];
  for (const crossing of now.crossings) {
    if (known.has(nameOf(crossing))) continue;
    kinds.add(crossing.groups.every((group) => ends.includes(group)) ? 'gain here' : 'gain elsewhere');
  }
  return { records, arrivals, kinds, changesRoutes };
}
