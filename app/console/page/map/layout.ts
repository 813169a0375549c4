/**
 * Places the brokers on the map: in a ring for each subnet, or in rows if a ring would be too large. Nothing moves
 * when a broker dies. During a split, the brokers of each island are placed next to each other.
 */
import type { BrokerRow } from '../../shapes.ts';
import { type Box, overlap, type Point, type Size } from './geometry.ts';

const GAP = 20;
const PADDING = 28;
const CAPTION = 20;
const LARGEST_RING = 14;
/** With more brokers than this, each shows only its name. */
const MOST_IN_FULL = 12;

/** The area of one subnet. */
export interface Site {
  readonly subnet: string;
  readonly box: Box;
  readonly brokers: readonly BrokerRow[];
  readonly isRing: boolean;
}

export interface Layout extends Size {
  readonly isDense: boolean;
  readonly sites: readonly Site[];
  readonly spots: ReadonlyMap<string, Box>;
}

/** The positions of a subnet's brokers around (0, 0), and the height from the highest to the lowest. */
interface Figure {
  readonly points: readonly Point[];
  readonly height: number;
  readonly isRing: boolean;
}

/** A regular polygon, stretched to fill a square of 1 around (0, 0). */
function polygon(corners: number): Point[] {
  const first = -Math.PI / 2 - (corners % 2 === 0 ? Math.PI / corners : 0);
  const angles = Array.from({ length: corners }, (_, index) => first + (2 * Math.PI * index) / corners);
  const stretched = (values: number[]): number[] => {
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return values.map((value) => (high - low < 1e-6 ? 0 : (value - low) / (high - low) - 0.5));
  };
  const ys = stretched(angles.map(Math.sin));
  return stretched(angles.map(Math.cos)).map((x, index) => ({ x, y: ys[index] as number }));
}

function ring(count: number, room: number, card: Size, leastHeight: number): Figure | undefined {
  if (count === 1) return { points: [{ x: 0, y: 0 }], height: leastHeight / 2, isRing: true };
  const width = Math.min(room, Math.max(300, 1.9 * leastHeight) + 24 * count);
  const isTight = count === 2 && width < card.width + 70;
  const corners = isTight ? [-0.5, 0.5].map((y) => ({ x: 0, y })) : polygon(count);
  for (let height = leastHeight; count <= LARGEST_RING && height <= 46 * count + leastHeight; height += 10) {
    const points = corners.map(({ x, y }) => ({ x: x * width, y: y * height }));
    const boxes = points.map((point) => ({ ...point, ...card }));
    if (boxes.every((a, index) => boxes.slice(0, index).every((b) => !overlap(a, b, card.height * 0.55))))
      return { points, height: count === 2 && !isTight ? leastHeight / 2 : height, isRing: true };
  }
  return undefined;
}

/** Every second row is set off by half a step, so that fewer links lie on top of each other. */
function rows(count: number, room: number, card: Size): Figure {
  const perRow = Math.max(1, Math.floor(room / (card.width + 14) + 0.5));
  const [step, rise] = [room / (perRow - 0.5), card.height * 2];
  const height = (Math.ceil(count / perRow) - 1) * rise;
  const points = Array.from({ length: count }, (_, index) => {
    const row = Math.floor(index / perRow);
    return { x: ((index % perRow) + (row % 2) / 2) * step - room / 2, y: row * rise - height / 2 };
  });
  return { points, height, isRing: false };
}

/** Returns the numbers of the islands that have several brokers. A lone unreachable broker is more likely dead. */
export function islandsOf(brokers: readonly BrokerRow[]): Set<number> {
  const numbers = brokers.flatMap(({ island, absence }) => (island > 0 && absence !== 'away' ? island : []));
  return new Set(numbers.filter((island, index) => numbers.indexOf(island) < index));
}

const byName = new Intl.Collator('en', { numeric: true }).compare;

/** Sorts by name, but keeps an island's brokers together. In a ring of three or fewer, all are neighbours anyway. */
function ordered(brokers: readonly BrokerRow[], islands: ReadonlySet<number>): BrokerRow[] {
  const rank = ({ island }: BrokerRow): number => (brokers.length > 3 && islands.has(island) ? island : 0);
  return brokers.toSorted((a, b) => rank(a) - rank(b) || byName(a.name, b.name));
}

/** The size of a broker's card: wide enough for the longest name, provided that two cards still fit side by side. */
function cardFor(brokers: readonly BrokerRow[], isDense: boolean, innerWidth: number): Size {
  const letters = Math.max(...brokers.map(({ name }) => name.length));
  const [least, wanted, most] = isDense ? [72, 26 + 6.6 * letters, 110] : [116, 40 + 8.2 * letters, 190];
  return { width: Math.max(least, Math.min(wanted, most, (innerWidth - 56) / 2)), height: isDense ? 26 : 54 };
}

export function layOut(brokers: readonly BrokerRow[], width: number): Layout {
  const subnets = [...new Set(brokers.map(({ subnet }) => subnet))].sort(byName);
  const isNarrow = width < 480;
  const isDense = brokers.length > MOST_IN_FULL;
  const fitting = Math.max(1, Math.floor((width + GAP) / ((isDense ? 250 : 320) + GAP)));
  const columns = Math.ceil(subnets.length / Math.ceil(subnets.length / fitting));
  const siteWidth = (width + GAP) / columns - GAP;
  const padding = isNarrow || subnets.length > 1 ? PADDING * 0.6 : PADDING;
  const card = cardFor(brokers, isDense, siteWidth - 2 * padding);
  const room = siteWidth - 2 * padding - card.width;
  const leastHeight = subnets.length > 1 ? 130 : isNarrow ? 170 : 205;
  const islands = islandsOf(brokers);

  const sites: Site[] = [];
  const spots = new Map<string, Box>();
  let top = 0;
  for (let first = 0; first < subnets.length; first += columns) {
    const line = subnets.slice(first, first + columns).map((subnet) => {
      const own = ordered(
        brokers.filter((broker) => broker.subnet === subnet),
        islands,
      );
      return {
        subnet,
        own,
        figure: ring(own.length, room, card, leastHeight) ?? rows(own.length, room, card),
      };
    });
    const height = Math.max(...line.map(({ figure }) => figure.height)) + card.height + 2 * PADDING + CAPTION;
    for (const [column, { subnet, own, figure }] of line.entries()) {
      const x = width / 2 + (column - (line.length - 1) / 2) * (siteWidth + GAP);
      const box = { x, y: top + height / 2, width: siteWidth, height };
      sites.push({ subnet, box, brokers: own, isRing: figure.isRing });
      for (const [index, { id }] of own.entries()) {
        const point = figure.points[index] as Point;
        spots.set(id, { x: x + point.x, y: box.y + CAPTION / 2 + point.y, ...card });
      }
    }
    top += height + GAP;
  }
  return { width, height: top - GAP, isDense, sites, spots };
}
