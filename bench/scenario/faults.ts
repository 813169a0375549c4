import { seededRandom } from '../../runtime/index.ts';
import type { Link } from '../cluster/network.ts';
import type { Conditions } from '../cluster/wire.ts';
import { readConditions } from './layout.ts';
import { BROKER_FAULTS, type Fault, type FaultKind, type Layout, LINK_FAULTS } from './scenario.ts';
import type { Section } from './section.ts';
import { BadValue, oneOf, period, type Read, some, time, whole } from './units.ts';

const kindOf = oneOf([...BROKER_FAULTS, ...LINK_FAULTS]);
const MOST_RANDOM_FAULTS = 100_000;
const FLAP_MS = 1000;
const RANDOM_CHANGES: Partial<Record<FaultKind, Partial<Conditions>>> = {
  delay: { delayMs: 100, jitterMs: 50 },
  throttle: { bytesPerSecond: 250_000 },
};

const reversed = ([a, b]: Link): Link => [b, a];
const isOfBrokers = (kind: FaultKind): boolean => BROKER_FAULTS.some((each) => each === kind);

function linkOf({ links }: Layout): Read<Link> {
  return (value) => {
    const link = [...links, ...links.map(reversed)].find((each) => each.join('-') === value);
    if (link !== undefined) return link;
    const known = links.slice(0, 20).map((each) => `"${each.join('-')}"`);
    throw new BadValue(`is not a link of this topology, which has ${known.join(', ') || 'none'}`);
  };
}

/** Its brokers, or else the links that it strikes: those named, or those that lead out of these brokers. */
function aim(
  kind: FaultKind,
  layout: Layout,
  brokers: string[],
  links: Link[],
): Pick<Fault, 'title' | 'brokers' | 'ways'> {
  const title = `${kind} ${[...brokers, ...links.map((link) => link.join('-'))].join(', ')}`;
  if (isOfBrokers(kind)) return { title, brokers, ways: [] };
  const all = [...layout.links, ...layout.links.map(reversed)];
  const out = [...links, ...all.filter(([from, to]) => brokers.includes(from) && !brokers.includes(to))];
  return { title, brokers: [], ways: kind === 'cut-one-way' ? out : [...out, ...out.map(reversed)] };
}

export function readFault(section: Section, layout: Layout, durationMs: number): Fault {
  const atMs = section.need('at', time);
  const kind = section.need('do', kindOf);
  const brokers = section.get('broker', some(oneOf(layout.brokers))) ?? [];
  const links = isOfBrokers(kind) ? [] : (section.get('link', some(linkOf(layout))) ?? []);
  const change = kind === 'delay' || kind === 'throttle' ? readConditions(section, kind) : { cut: true };
  const everyMs = kind === 'flap' ? (section.get('every', period) ?? FLAP_MS) : 0;
  const forMs = section.get('for', time) ?? (kind === 'restart' || kind === 'wipe' ? 0 : Infinity);
  section.end(`a ${kind} fault`);
  if (kind === 'delay') section.need('delay', time);
  if (kind === 'throttle') section.need('bandwidth', () => true);
  if (atMs >= durationMs)
    section.fail('at', `this fault comes after the run, which lasts ${durationMs / 1000} s`);
  const aimed = aim(kind, layout, brokers, links);
  if (aimed.brokers.length + aimed.ways.length === 0)
    section.fail(
      'broker',
      `this fault strikes nothing: give it a broker${isOfBrokers(kind) ? '' : ' that has links, or a link'}`,
    );
  return { atMs, kind, ...aimed, change, forMs, everyMs };
}

/** A timeline that follows from the seed. Faults that overlap are aimed at different brokers. */
export function readRandomFaults(
  section: Section,
  layout: Layout,
  seed: number,
  fromMs: number,
  untilMs: number,
): Fault[] {
  if (section.keys.length === 0) return [];
  const kinds = section.need('do', some(kindOf));
  const everyMs = section.get('every', period) ?? 5000;
  const usualMs = section.get('for', period) ?? 2000;
  const atOnce = section.get('at-once', whole(1, 250)) ?? 1;
  const victims = section.get('broker', some(oneOf(layout.brokers))) ?? layout.brokers;
  section.end('[random]');
  if (layout.links.length === 0 && !kinds.every(isOfBrokers))
    section.fail('do', 'one broker has no links to strike');
  if (untilMs / everyMs > MOST_RANDOM_FAULTS)
    section.fail('every', `this makes over ${MOST_RANDOM_FAULTS} faults`);

  const random = seededRandom(seed);
  const pick = <Item>(items: readonly Item[]): Item => items[random.below(items.length)] as Item;
  const about = (ms: number): number => Math.round(ms * (0.5 + random.float()));
  const faults: Fault[] = [];
  let open: { broker: string; endMs: number }[] = [];
  for (let atMs = fromMs + about(everyMs); atMs < untilMs; atMs += about(everyMs)) {
    open = open.filter(({ endMs }) => endMs > atMs);
    const free = victims.filter((name) => !open.some(({ broker }) => broker === name));
    if (open.length >= atOnce || free.length === 0) continue;
    const [kind, broker, forMs] = [pick(kinds), pick(free), about(usualMs)];
    const own = layout.links.filter((link) => link.includes(broker));
    const aimed =
      isOfBrokers(kind) || random.float() < 0.5
        ? aim(kind, layout, [broker], [])
        : aim(kind, layout, [], [pick(own)]);
    faults.push({
      atMs,
      kind,
      ...aimed,
      change: RANDOM_CHANGES[kind] ?? { cut: true },
      forMs,
      everyMs: FLAP_MS,
    });
    open.push({ broker, endMs: atMs + forMs });
  }
  return faults;
}
