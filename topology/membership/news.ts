/** Compares what a far neighbour knows with what this broker does, to tell how much it needs the difference. */
import { isDeepStrictEqual } from 'node:util';
import type { BrokerId, Member } from '../mesh.ts';
import type { Directory } from './directory.ts';
import { FLAGS } from './grade.ts';
import type { Crossing, Groups } from './groups.ts';
import { type MemberRecord, supersedes } from './record.ts';

/**
 * A gain is something that the neighbour could use if it knew. Of a loss, it will learn when it tries.
 * `here` is this broker's own site.
 */
export type NewsKind = `${'gain' | 'loss'} ${Place}`;
type Place = 'here' | 'elsewhere';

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

function differInEssence(a: MemberRecord, b: MemberRecord): boolean {
  return a.member === b.member
    ? a.calls.join() !== b.calls.join()
    : !isDeepStrictEqual(essenceOf(a), essenceOf(b));
}

function linksOf({ links }: MemberRecord): string {
  return links.map(({ boot, grade }) => `${boot}/${grade & FLAGS}`).join();
}

function nameOf({ ends: [a, b], grade }: Crossing): string {
  return `${a.record.boot} ${b.record.boot} ${grade & FLAGS}`;
}

/** The brokers in `a` that `b` doesn't reach, or not in one group with their mates. */
function movedBetween(a: Groups, b: Groups | undefined): BrokerId[] {
  return [...a.byBroker].flatMap(([id, { ids }]) => {
    const group = b?.byBroker.get(id);
    return group !== undefined && group === b?.byBroker.get(ids[0] as BrokerId) ? [] : [id];
  });
}

function onlyIn(a: Groups, b: Groups | undefined): Crossing[] {
  const known = new Set(b?.crossings.map(nameOf));
  return a.crossings.filter((crossing) => !known.has(nameOf(crossing)));
}

function placeOfLink({ groups }: Crossing, { own, byBroker }: Groups, peer: BrokerId): Place {
  return groups.includes(own) && groups.some((group) => group === byBroker.get(peer)) ? 'here' : 'elsewhere';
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
  const placeOf = (id: BrokerId): Place => (isHere(id) ? 'here' : 'elsewhere');
  let changesRoutes = false;
  for (const record of records) {
    const told = view.get(record.member.id);
    if (told === undefined || differInEssence(told, record)) kinds.add(`gain ${placeOf(record.member.id)}`);
    changesRoutes ||= told === undefined || linksOf(told) !== linksOf(record);
  }
  const arrivals = [...now.byBroker.keys()].filter((id) => !before?.byBroker.has(id));
  for (const id of movedBetween(now, before)) kinds.add(`gain ${placeOf(id)}`);
  // A split group, or a link that is gone, may have been the last way to a broker that the peer still believes in.
  if (before) for (const id of movedBetween(before, now)) kinds.add(`loss ${placeOf(id)}`);
  for (const crossing of onlyIn(now, before)) kinds.add(`gain ${placeOfLink(crossing, now, peer)}`);
  if (before)
    for (const crossing of onlyIn(before, now)) kinds.add(`loss ${placeOfLink(crossing, before, peer)}`);
  return { records, arrivals, kinds, changesRoutes };
}
