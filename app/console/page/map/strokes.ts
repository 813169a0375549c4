/** Works out the lines of the map (links, recoveries' moves, and who watches whom) and places their labels. */
import type { BrokerRow, DemoState, TopologyView } from '../../shapes.ts';
import { bitRate, count, duration } from '../format.ts';
import type { Recovery, SiteLinkRow } from '../rows.ts';
import type { Reports } from './condition.ts';
import { type Box, Curve, distance, overlap, turn } from './geometry.ts';
import type { Layout } from './layout.ts';

/** With more links than this, only the chosen broker's have their round trips written on them. */
export const MOST_LABELLED_LINKS = 21;
const LABEL_PLACES = [0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8];
const LONGEST_LABEL = 24;
const DETOURS = [0, 25, -25, 50, -50, 75, -75, 100, -100, 130, -130, 165, -165];
const CHECKED_SHARES = Array.from({ length: 24 }, (_, index) => (index + 0.5) / 24);

export type Layer = 'links' | 'scopes';

/** Everything that the map shows. */
export interface Scene {
  readonly topology: TopologyView;
  readonly reports: Reports;
  /** The far links of the answering broker's site. */
  readonly links: readonly SiteLinkRow[];
  readonly layer: Layer;
  /** The id of the broker that is picked or pointed at. */
  readonly focus: string | undefined;
  readonly recoveries: readonly Recovery[];
  readonly cuts: DemoState['cuts'];
}

interface Line {
  readonly kind: 'up' | 'down' | 'unknown' | 'away' | 'cut' | 'watch' | 'move';
  readonly from: BrokerRow;
  readonly to: BrokerRow;
  /** The possible labels, the longest first. */
  readonly texts?: readonly string[];
}

export interface Stroke {
  readonly key: string;
  readonly kind: Line['kind'];
  readonly emphasis: 'lit' | 'dim' | '';
  readonly path: string;
  readonly label: (Box & { readonly text: string }) | undefined;
}

/** Finds a broker by a name in a record. A dead and a new broker may share it: `isRunning` says which to prefer. */
export function brokerNamed(topology: TopologyView, name: string, isRunning = true): BrokerRow | undefined {
  const named = topology.brokers.filter((broker) => broker.name === name);
  return named.find(({ running }) => running === isRunning) ?? named[0];
}

function joinSame(a: Line, b: Pick<Line, 'from' | 'to'>): boolean {
  return [a.from, a.to].every((end) => end === b.from || end === b.to);
}

function moveLines(
  topology: TopologyView,
  { failed, proposals, moves, move_count: total }: Recovery,
): Line[] {
  const from = brokerNamed(topology, failed, false);
  return (proposals[0]?.candidates ?? []).flatMap(({ broker, move_count: moved }): Line[] => {
    const to = brokerNamed(topology, broker);
    if (from === undefined || to === undefined || to === from || moved === 0) return [];
    const only =
      total === 1 ? moves.map(({ entity }) => entity).filter(({ length }) => length <= LONGEST_LABEL) : [];

    return [{ kind: 'move', from, to, texts: [...only, `${count(moved)} moved`, count(moved)] }];
  });
}

/** A far link's label has its round trip, its rate and what waits, or as many of those as fit. */
function farLine(topology: TopologyView, link: SiteLinkRow): Line[] {
  const { state, round_trip_ms: ms, bytes_per_second: rate, waiting } = link;
  const [from, to] = [link.gateway, link.far_gateway].map((name) => brokerNamed(topology, name));
  if (from === undefined || to === undefined || state === 'unused') return [];
  const first = state === 'up' ? duration(ms) : state;
  const waits = waiting.messages > 0 && `${count(waiting.messages)} waiting`;
  const choices = [[first, rate !== null && bitRate(rate), waits], [first, waits], [waits || first]];
  return [{ kind: state, from, to, texts: choices.map((parts) => parts.filter(Boolean).join(' · ')) }];
}

function linkLines(
  { topology, links: siteLinks, cuts }: Scene,
  byId: ReadonlyMap<string, BrokerRow>,
): Line[] {
  const cut = cuts.flatMap((names): Line[] => {
    const [from, to] = names.map((name) => brokerNamed(topology, name));
    return from && to ? [{ kind: 'cut', from, to, texts: ['cut'] }] : [];
  });
  const first = [...cut, ...siteLinks.flatMap((link) => farLine(topology, link))];
  const links = topology.links.flatMap((link): Line[] => {
    const [from, to] = [byId.get(link.from), byId.get(link.to)];

    if (from === undefined || to === undefined || first.some((line) => joinSame(line, { from, to })))
      return [];
    const isAway = link.state !== 'up' && [from, to].some(({ absence }) => absence === 'away');
    return [
      {
        kind: isAway ? 'away' : link.state,
        from,
        to,
        texts: link.state === 'up' ? [duration(link.round_trip_ms)] : [],
      },
    ];
  });
  return [...first, ...links];
}

function watchLines({ topology }: Scene, byId: ReadonlyMap<string, BrokerRow>): Line[] {
  return topology.brokers
    .filter(({ running }) => running)
    .flatMap((to) =>
      to.watchers.flatMap((id): Line[] => {
        const from = byId.get(id);
        return from?.running ? [{ kind: 'watch', from, to }] : [];
      }),
    );
}

/** Tries a few curves, and takes the one that passes behind the fewest brokers, where it would seem to end. */
function curveOf({ kind, from, to }: Line, layout: Layout, isAside: boolean, isLit: boolean): Curve {
  const [start, end] = [layout.spots.get(from.id) as Box, layout.spots.get(to.id) as Box];
  const gap = kind === 'move' || kind === 'watch' ? 4 : -8;
  const isLocal = from.subnet === to.subnet;
  const outward = turn(start, end, { x: layout.width / 2, y: layout.height / 2 }) > 0 ? 1 : -1;
  // Two brokers that watch each other get an arrow on either side.
  const usual =
    kind === 'watch' ? 10 : isAside ? outward * 34 : isLocal ? 0 : (outward * distance(start, end)) / 25;
  if (layout.isDense && !isLit) return new Curve(start, end, usual, gap);
  const others = [...layout.spots.values()].filter((spot) => spot !== start && spot !== end);
  let best: { curve: Curve; faults: number } | undefined;
  for (const detour of DETOURS) {
    const curve = new Curve(start, end, usual + outward * detour, gap);
    const points = CHECKED_SHARES.map((share) => ({ ...curve.at(share), width: 0, height: 0 }));
    const isOutside = points.some(({ x, y }) => x < 0 || y < 0 || x > layout.width || y > layout.height);
    const faults = others.filter((spot) => points.some((point) => overlap(spot, point, 6))).length;
    if (best === undefined || (!isOutside && faults < best.faults)) best = { curve, faults };
    if (best.faults === 0) break;
  }
  return (best as { curve: Curve }).curve;
}

/** A recovery's arrow takes the place of the lost link beneath it. */
function linesOf(scene: Scene): Line[] {
  const { topology } = scene;
  const byId = new Map(topology.brokers.map((broker) => [broker.id, broker]));
  if (scene.layer === 'scopes') return watchLines(scene, byId);
  const moves = scene.recoveries.flatMap((recovery) => moveLines(topology, recovery));
  const isCovered = (link: Line): boolean =>
    link.kind !== 'cut' && moves.some((move) => joinSame(move, link));
  return [...moves, ...linkLines(scene, byId).filter((link) => !isCovered(link))];
}

/** Picks the first text that leaves some of the line visible, and a place for it that covers nothing else. */
function labelFor(
  curve: Curve,
  texts: readonly string[],
  taken: readonly Box[],
  isNeeded: boolean,
  mapWidth: number,
): Stroke['label'] {
  const widthOf = (text: string): number => text.length * 6.2 + 13;
  const length = distance(curve.at(0), curve.at(1));
  const text = texts.find((each) => widthOf(each) + 44 < length) ?? texts.at(-1);
  if (text === undefined) return undefined;
  const boxes = LABEL_PLACES.map((share) => {
    const [{ x, y }, width] = [curve.at(share), widthOf(text)];
    return { x: Math.min(Math.max(x, width / 2), mapWidth - width / 2), y, width, height: 18, text };
  });
  return (
    boxes.find((box) => taken.every((other) => !overlap(box, other, 1))) ?? (isNeeded ? boxes[0] : undefined)
  );
}

export function strokesOf(scene: Scene, layout: Layout): Stroke[] {
  const { topology, focus } = scene;
  const isSparse = topology.links.length <= MOST_LABELLED_LINKS;
  const taken: Box[] = [...layout.spots.values()];
  const lines = linesOf(scene);
  const strokes = lines.map((line): Stroke => {
    const { kind, from, to, texts = [] } = line;
    const isLit = focus === from.id || focus === to.id;
    const isNeeded = kind === 'move' || kind === 'cut';
    const isAside = kind === 'move' && lines.some((other) => other.kind === 'cut' && joinSame(line, other));
    const curve = curveOf(line, layout, isAside, isLit || isNeeded);
    const isLabelled = isNeeded || isLit || (focus === undefined && isSparse);
    const label = isLabelled ? labelFor(curve, texts, taken, isNeeded, layout.width) : undefined;
    if (label !== undefined) taken.push(label);
    const emphasis = isLit ? 'lit' : focus === undefined || isNeeded ? '' : 'dim';
    return { key: `${kind} ${from.id} ${to.id}`, kind, emphasis, path: curve.path, label };
  });
  // The first lines got the best places for their labels, and must also be drawn on top.
  return strokes.reverse();
}
