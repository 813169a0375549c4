/** Reads a scenario's `[[fault]]` tables, and turns its `[random]` table into more faults. */
import { BadValue } from '../../runtime/units/index.ts';
import { seededRandom } from '../../runtime/index.ts';
import type { Conditions, Link } from '../cluster/index.ts';
import { readConditions } from './layout.ts';
import { BROKER_FAULTS, type Fault, type FaultKind, type Layout, LINK_FAULTS } from './scenario.ts';
import type { ScenarioTable } from './table.ts';
import { oneOf, period, type Read, some, time, whole } from './units.ts';

const kindOf = oneOf([...BROKER_FAULTS, ...LINK_FAULTS]);
const MAX_RANDOM_FAULTS = 100_000;
const FLAP_MS = 1000;
const RANDOM_CHANGES: Partial<Record<FaultKind, Partial<Conditions>>> = {
  delay: { delayMs: 100, jitterMs: 50 },
  throttle: { bytesPerSecond: 250_000 },
};

const reversed = ([a, b]: Link): Link => [b, a];
const bothWays = (links: readonly Link[]): Link[] => [...links, ...links.map(reversed)];
const isOfBrokers = (kind: FaultKind): boolean => BROKER_FAULTS.some((each) => each === kind);

function linkOf({ links }: Layout): Read<Link> {
  return (value) => {
    const link = bothWays(links).find((each) => each.join('-') === value);
    if (link !== undefined) return link;
    const known = links.slice(0, 20).map((each) => `"${each.join('-')}"`);
    throw new BadValue(`is not a link of this topology, which has ${known.join(', ') || 'none'}`);
  };
}

/** What a fault hits. A fault of links hits the named links, and those between the named brokers and the rest. */
function targetsOf(
  kind: FaultKind,
  layout: Layout,
  brokers: string[],
  links: Link[],
): Pick<Fault, 'title' | 'brokers' | 'ways'> {
  const title = `${kind} ${[...brokers, ...links.map((link) => link.join('-'))].join(', ')}`;
  if (isOfBrokers(kind)) return { title, brokers, ways: [] };
  const all = bothWays(layout.links);
  const out = [...links, ...all.filter(([from, to]) => brokers.includes(from) && !brokers.includes(to))];
  return { title, brokers: [], ways: kind === 'cut-one-way' ? out : bothWays(out) };
}

export function readFault(table: ScenarioTable, layout: Layout, durationMs: number): Fault {
  const atMs = table.need('at', time);
  const kind = table.need('do', kindOf);
  const brokers = table.get('broker', some(oneOf(layout.brokers))) ?? [];
  const links = isOfBrokers(kind) ? [] : (table.get('link', some(linkOf(layout))) ?? []);
  const change = kind === 'delay' || kind === 'throttle' ? readConditions(table, kind) : { cut: true };
  const everyMs = kind === 'flap' ? (table.get('every', period) ?? FLAP_MS) : 0;
  const forMs = table.get('for', time) ?? (kind === 'restart' || kind === 'wipe' ? 0 : Infinity);
  table.end(`a ${kind} fault`);
  if (kind === 'delay') table.need('delay', time);
  if (kind === 'throttle') table.need('bandwidth', () => true);
  if (atMs >= durationMs)
    table.fail('at', `this fault comes after the run, which lasts ${durationMs / 1000} s`);
  const targets = targetsOf(kind, layout, brokers, links);
  if (targets.brokers.length + targets.ways.length === 0)
    table.fail(
      'broker',
      `this fault strikes nothing: give it a broker${isOfBrokers(kind) ? '' : ' that has links, or a link'}`,
    );
  return { atMs, kind, ...targets, change, forMs, everyMs };
}

/** Draws a timeline of faults from the seed. Faults that overlap hit different brokers. */
export function readRandomFaults(
  table: ScenarioTable,
  layout: Layout,
  seed: number,
  fromMs: number,
  untilMs: number,
): Fault[] {
  if (table.keys.length === 0) return [];
  const kinds = table.need('do', some(kindOf));
  const everyMs = table.get('every', period) ?? 5000;
  const meanMs = table.get('for', period) ?? 2000;
  const atOnce = table.get('at-once', whole(1, 250)) ?? 1;
  const victims = table.get('broker', some(oneOf(layout.brokers))) ?? layout.brokers;
  table.end('[random]');
  if (layout.links.length === 0 && !kinds.every(isOfBrokers))
    table.fail('do', 'one broker has no links to strike');
  if (untilMs / everyMs > MAX_RANDOM_FAULTS)
    table.fail('every', `this makes over ${MAX_RANDOM_FAULTS} faults`);

  const random = seededRandom(seed);
  const pick = <Item>(items: readonly Item[]): Item => items[random.below(items.length)] as Item;
  const about = (ms: number): number => Math.round(ms * (0.5 + random.float()));
  const faults: Fault[] = [];
  let open: { broker: string; endMs: number }[] = [];
  for (let atMs = fromMs + about(everyMs); atMs < untilMs; atMs += about(everyMs)) {
    open = open.filter(({ endMs }) => endMs > atMs);
    const free = victims.filter((name) => !open.some(({ broker }) => broker === name));
    if (open.length >= atOnce || free.length === 0) continue;
    const [kind, broker, forMs] = [pick(kinds), pick(free), about(meanMs)];
    const own = layout.links.filter((link) => link.includes(broker));
    const targets =
      isOfBrokers(kind) || random.float() < 0.5
        ? targetsOf(kind, layout, [broker], [])
        : targetsOf(kind, layout, [], [pick(own)]);
    const change = RANDOM_CHANGES[kind] ?? { cut: true };
    faults.push({ atMs, kind, ...targets, change, forMs, everyMs: FLAP_MS });
    open.push({ broker, endMs: atMs + forMs });
  }
  return faults;
}
