/** Plane geometry for the map: boxes, convex hulls, and curves between boxes. */
export interface Point {
  readonly x: number;
  readonly y: number;
}

export interface Size {
  readonly width: number;
  readonly height: number;
}

/** A rectangle, given by its centre and its size. */
export type Box = Point & Size;

export function overlap(a: Box, b: Box, gap: number): boolean {
  return (
    Math.abs(a.x - b.x) < (a.width + b.width) / 2 + gap &&
    Math.abs(a.y - b.y) < (a.height + b.height) / 2 + gap
  );
}

export function distance(a: Point, b: Point): number {
  return Math.hypot(a.x - b.x, a.y - b.y);
}

/** Positive if `c` lies to the right of the way from `a` to `b`, as seen on the screen. */
export function turn(a: Point, b: Point, c: Point): number {
  return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

function between(a: Point, b: Point, share: number): Point {
  return { x: a.x + (b.x - a.x) * share, y: a.y + (b.y - a.y) * share };
}

/** The corners of the smallest convex shape around the boxes, by Andrew's monotone chain. */
export function hull(boxes: readonly Box[]): Point[] {
  const corners = boxes
    .flatMap(({ x, y, width, height }) =>
      [-0.5, 0.5].flatMap((across) =>
        [-0.5, 0.5].map((down) => ({ x: x + across * width, y: y + down * height })),
      ),
    )
    .sort((a, b) => a.x - b.x || a.y - b.y);
  const half = (points: readonly Point[]): Point[] => {
    const chain: Point[] = [];
    for (const point of points) {
      while (chain.length >= 2 && turn(chain.at(-2) as Point, chain.at(-1) as Point, point) <= 0) chain.pop();
      chain.push(point);
    }
    return chain.slice(0, -1);
  };
  return [...half(corners), ...half(corners.toReversed())];
}

const STEPS = 50;

/** A quadratic Bézier curve from the edge of one box to the edge of another. */
export class Curve {
  private readonly control: Point;
  private readonly start: number;
  private readonly end: number;

  /** `bow` is how far the middle lies to the left of the straight line. `gap` is left free at both ends. */
  constructor(
    private readonly from: Box,
    private readonly to: Box,
    bow: number,
    gap: number,
  ) {
    const middle = between(from, to, 0.5);
    const share = (2 * bow) / distance(from, to);
    this.control = { x: middle.x + (to.y - from.y) * share, y: middle.y - (to.x - from.x) * share };
    const isIn = (box: Box, at: number): boolean =>
      overlap(box, { ...this.blend(at, at), width: 0, height: 0 }, gap);
    let [start, end] = [0, 1];
    while (start < 0.48 && isIn(from, start)) start += 0.5 / STEPS;
    while (end > 0.52 && isIn(to, end)) end -= 0.5 / STEPS;
    [this.start, this.end] = [start, end];
  }

  /** The point at this share of the visible part. */
  at(share: number): Point {
    const at = this.start + (this.end - this.start) * share;
    return this.blend(at, at);
  }

  get path(): string {
    const [a, b, c] = [this.at(0), this.blend(this.start, this.end), this.at(1)].map(
      ({ x, y }) => `${x.toFixed(1)} ${y.toFixed(1)}`,
    );
    return `M${a}Q${b} ${c}`;
  }

  /** De Casteljau's algorithm. Equal arguments give a point on the curve; others give that piece's control point. */
  private blend(first: number, second: number): Point {
    return between(between(this.from, this.control, first), between(this.control, this.to, first), second);
  }
}
