/** The lines of the map, and where their labels fit. */
import type { BrokerRow, DemoState, TopologyView } from '../../shapes.ts';
import { count, duration } from '../format.ts';
import type { Recovery } from '../rows.ts';
import { type Box, Curve, overlap } from './geometry.ts';
import type { Layout } from './layout.ts';

/** With more links than this, only the chosen broker's have their round trips written on them. */
const MOST_LABELLED_LINKS = 21;
const LABEL_PLACES = [0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8];
const LONGEST_LABEL = 18;

export type Layer = 'links' | 'scopes';

export interface Scene {
  readonly topology: TopologyView;
  readonly layer: Layer;
  /** The id of the broker that is picked or pointed at. */
  readonly focus: string | undefined;
  readonly recoveries: readonly Recovery[];
  readonly cuts: DemoState['cuts'];
}

interface Line {
  readonly kind: 'up' | 'down' | 'unknown' | 'cut' | 'watch' | 'move';
  readonly from: BrokerRow;
  readonly to: BrokerRow;
  readonly text?: string;
}

export interface Stroke {
  readonly key: string;
  readonly kind: Line['kind'];
  readonly emphasis: 'lit' | 'dim' | '';
  readonly path: string;
  readonly label: (Box & { readonly text: string }) | undefined;
}

/** Records name brokers, and a name may have passed from a dead broker to a new one. */
export function brokerNamed(topology: TopologyView, name: string, isRunning = true): BrokerRow | undefined {
  const named = topology.brokers.filter((broker) => broker.name === name);
  return named.find(({ running }) => running === isRunning) ?? named[0];
}

function moveLines(
  topology: TopologyView,
  { failed, proposals, moves, move_count: total }: Recovery,
): Line[] {
  const from = brokerNamed(topology, failed, false);
  return (proposals[0]?.candidates ?? []).flatMap(({ broker, move_count: moved }): Line[] => {
    const to = brokerNamed(topology, broker);
    if (from === undefined || to === undefined || to === from || moved === 0) return [];
    const only = total === 1 ? moves[0]?.entity : undefined;
    const text = only !== undefined && only.length <= LONGEST_LABEL ? only : `${count(moved)} moved`;
    return [{ kind: 'move', from, to, text }];
  });
}

function linkLines({ topology, cuts }: Scene, byId: ReadonlyMap<string, BrokerRow>): Line[] {
  const cut = cuts.flatMap((names): Line[] => {
    const [from, to] = names.map((name) => brokerNamed(topology, name));
    return from && to ? [{ kind: 'cut', from, to, text: 'cut' }] : [];
  });
  const links = topology.links.flatMap((link): Line[] => {
    const [from, to] = [byId.get(link.from), byId.get(link.to)];
    const isCut = cut.some((line) => [line.from, line.to].every((end) => end === from || end === to));
    if (from === undefined || to === undefined || isCut) return [];
    return [
      { kind: link.state, from, to, text: link.state === 'up' ? duration(link.round_trip_ms) : undefined },
    ];
  });
  return [...cut, ...links];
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

function curveOf({ kind, from, to }: Line, layout: Layout): Curve {
  const [start, end] = [layout.spots.get(from.id) as Box, layout.spots.get(to.id) as Box];
  if (kind === 'watch') return new Curve(start, end, 0.08, 4);
  const site = layout.sites.find(({ subnet }) => subnet === from.subnet);
  const isInRing = from.subnet === to.subnet && site?.isRing;
  // A bow keeps a link from hiding behind the brokers in line with it, and a move off its link.
  const bend = kind === 'move' ? 0.28 : isInRing ? 0 : 0.1;
  const centre = (isInRing && site?.box) || { x: layout.width / 2, y: layout.height / 2 };
  const side = (end.y - start.y) * (centre.x - start.x) - (end.x - start.x) * (centre.y - start.y);
  return new Curve(start, end, side > 0 ? -bend : bend, kind === 'move' ? 5 : -8);
}

export function strokesOf(scene: Scene, layout: Layout): Stroke[] {
  const { topology, layer, focus } = scene;
  const byId = new Map(topology.brokers.map((broker) => [broker.id, broker]));
  const lines =
    layer === 'scopes'
      ? watchLines(scene, byId)
      : [...scene.recoveries.flatMap((recovery) => moveLines(topology, recovery)), ...linkLines(scene, byId)];
  const taken: Box[] = [...layout.spots.values()];

  const place = (curve: Curve, text: string, isNeeded: boolean): Stroke['label'] => {
    const width = text.length * 6.2 + 14;
    const boxes = LABEL_PLACES.map((share) => {
      const { x, y } = curve.at(share);
      return { x: Math.min(Math.max(x, width / 2), layout.width - width / 2), y, width, height: 18, text };
    });
    const free = boxes.find((box) => taken.every((other) => !overlap(box, other, 2)));
    const box = free ?? (isNeeded ? boxes[0] : undefined);
    if (box !== undefined) taken.push(box);
    return box;
  };

  const strokes = lines.map((line): Stroke => {
    const { kind, from, to, text } = line;
    const curve = curveOf(line, layout);
    const isLit = focus === from.id || focus === to.id;
    const isNeeded = kind === 'move' || kind === 'cut';
    const isLabelled =
      isNeeded || isLit || (focus === undefined && topology.links.length <= MOST_LABELLED_LINKS);
    return {
      key: `${kind} ${from.id} ${to.id}`,
      kind,
      emphasis: isLit ? 'lit' : focus === undefined || isNeeded ? '' : 'dim',
      path: curve.path,
      label: text !== undefined && isLabelled ? place(curve, text, isNeeded) : undefined,
    };
  });
  // The first had the pick of places for their labels, and are drawn on top.
  return strokes.reverse();
}
