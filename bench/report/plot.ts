/** Draws line plots as SVG text, which needs no script and no style sheet. */
import { formatNumber } from './table.ts';

/** Okabe and Ito's colours, which most colour-blind readers can tell apart. */
const COLOURS = ['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9', '#555555'];
const DASHES = ['', '7 3', '2 3', '9 3 2 3'];
const [INK, FAINT, GRID] = ['#1f2933', '#616e7c', '#e4e7eb'];
const MARGIN = { left: 62, right: 16, bottom: 34 };
const LINE_PX = 16;
const CHAR_PX = 6.3;
const MAX_LABELS = 12;

type Point = readonly [x: number, y: number | null];

export interface Series {
  readonly name: string;
  /** Null breaks the line. */
  readonly points: readonly Point[];
  /** The index of its colour. The default is its index in the plot. */
  readonly colour?: number;
  readonly faint?: boolean;
  readonly marked?: boolean;
}

/** A highlighted range of the x axis, such as a fault or a phase of a recovery. */
export interface Band {
  readonly from: number;
  readonly to: number;
  readonly colour: string;
  readonly label: string;
  /** A flagged band is pale, with a labelled line at its start. Others are solid, and lie under the curves. */
  readonly flagged?: boolean;
}

export interface Axis {
  readonly label?: string;
  readonly log?: boolean;
  readonly range?: readonly [number, number];
  readonly ticks?: readonly number[];
  readonly format?: (value: number) => string;
}

export interface Plot {
  readonly title: string;
  readonly x: Axis;
  readonly y?: Axis;
  readonly series: readonly Series[];
  readonly bands?: readonly Band[];
  /** Horizontal lines, such as a deadline. */
  readonly rules?: readonly { readonly y: number; readonly label: string }[];
}

export function escaped(text: string): string {
  return text.replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);
}

const px = (value: number): string => value.toFixed(1);

export function label(x: number, y: number, text: string, more = `fill="${FAINT}"`): string {
  return `<text x="${px(x)}" y="${px(y)}" ${more}>${escaped(text)}</text>`;
}

function line(x1: number, y1: number, x2: number, y2: number, stroke: string, more = ''): string {
  return `<path d="M${px(x1)} ${px(y1)}L${px(x2)} ${px(y2)}" stroke="${stroke}" ${more}/>`;
}

function ticksOf({ log, range, ticks }: Axis, values: readonly number[]): readonly number[] {
  if (ticks !== undefined) return ticks;
  const highest = range?.[1] ?? (values.reduce((a, b) => Math.max(a, b), 0) || 1);
  if (log) {
    const from = Math.floor(Math.log10(values.reduce((a, b) => Math.min(a, b), highest)));
    return Array.from(
      { length: Math.max(1, Math.ceil(Math.log10(highest)) - from) + 1 },
      (_, at) => 10 ** (from + at),
    );
  }
  const unit = 10 ** Math.floor(Math.log10(highest / (range ? 10 : 5)));
  const step = unit * ([1, 2, 5].find((each) => highest / (each * unit) <= (range ? 12 : 5)) ?? 10);
  return Array.from({ length: Math[range ? 'floor' : 'ceil'](highest / step) + 1 }, (_, at) => at * step);
}

function scaleOf(
  axis: Axis,
  values: readonly number[],
  fromPx: number,
  toPx: number,
): { ticks: readonly number[]; at: (value: number) => number } {
  const ticks = ticksOf(axis, values);
  const warp = axis.log ? Math.log10 : (value: number): number => value;
  const [low = 0, high = 1] = (axis.range ?? [ticks[0] ?? 0, ticks.at(-1) ?? 1]).map(warp);
  return {
    ticks,
    at: (value) =>
      fromPx + Math.min(1, Math.max(0, (warp(value) - low) / (high - low || 1))) * (toPx - fromPx),
  };
}

function strokeOf({ colour, faint, marked }: Series, place: number): { colour: string; style: string } {
  const at = colour ?? place;
  const dashes = DASHES[(marked ? at : Math.floor(at / COLOURS.length)) % DASHES.length];
  const style = `fill="none" stroke-linecap="round" stroke-linejoin="round" stroke-width="${faint ? 1 : 1.8}" opacity="${faint ? 0.45 : 1}"`;
  return {
    colour: COLOURS[at % COLOURS.length] as string,
    style: dashes ? `${style} stroke-dasharray="${dashes}"` : style,
  };
}

/** Returns the legend's SVG elements and its height. */
function legend(series: readonly Series[], left: number, top: number, right: number): [string[], number] {
  let [x, y] = [left, top];
  const parts = series.flatMap((each, place) => {
    if (each.faint) return [];
    const width = 36 + each.name.length * CHAR_PX;
    if (x > left && x + width > right) [x, y] = [left, y + LINE_PX];
    const { colour, style } = strokeOf(each, place);
    x += width;
    return [
      line(x - width, y - 4, x - width + 18, y - 4, colour, style),
      label(x - width + 23, y, each.name),
    ];
  });
  return [parts, y - top + LINE_PX];
}

function drawBands(
  bands: readonly Band[],
  xAt: (x: number) => number,
  top: number,
  bottom: number,
  right: number,
): string[] {
  const flags = bands.filter(({ flagged }) => flagged);
  return bands.flatMap((band) => {
    const [x, width] = [xAt(band.from), Math.max(1.5, xAt(band.to) - xAt(band.from))];
    const area = `<rect x="${px(x)}" y="${top}" width="${px(width)}" height="${bottom - top}" fill="${band.colour}" opacity="${band.flagged ? 0.05 : 0.4}"><title>${escaped(band.label)}</title></rect>`;
    if (!band.flagged) return [area];
    if (flags.length > MAX_LABELS) return [area, line(x, top, x, top + 6, band.colour)];
    const text = band.label.slice(0, 40);
    const textX = Math.min(x + 4, right - text.length * CHAR_PX);
    return [
      area,
      line(x, top - 2 * 13, x, bottom, band.colour, 'opacity="0.6"'),
      label(textX, top - 4 - 13 * ((flags.indexOf(band) + 1) % 2), text, `fill="${band.colour}"`),
    ];
  });
}

function drawSeries(
  series: Series,
  place: number,
  xAt: (x: number) => number,
  yAt: (y: number) => number,
): string[] {
  const { colour, style } = strokeOf(series, place);
  const known = (point: Point | undefined): point is readonly [number, number] => Number.isFinite(point?.[1]);
  // `h0` makes a point between two gaps visible.
  const path = series.points.map((point, at) => {
    if (!known(point)) return '';
    const where = `${px(xAt(point[0]))} ${px(yAt(point[1]))}`;
    return known(series.points[at - 1]) ? `L${where}` : `M${where}h0`;
  });
  const marks = (series.marked ? series.points.filter(known) : []).map(
    ([x, y]) =>
      `<circle cx="${px(xAt(x))}" cy="${px(yAt(y))}" r="2.6" fill="${colour}"><title>${escaped(series.name)}: ${formatNumber(y)}</title></circle>`,
  );
  return [
    `<path d="${path.join('')}" stroke="${colour}" ${style}><title>${escaped(series.name)}</title></path>`,
    ...marks,
  ];
}

function draw(plot: Plot, width: number, areaHeight: number, withLegend: boolean): [string, number] {
  const { series, bands = [], rules = [], x: xAxis, y: yAxis = {} } = plot;
  const right = width - MARGIN.right;
  const [keys, keysHeight] = withLegend ? legend(series, MARGIN.left, 34, right) : [[], 0];
  const flags = bands.filter(({ flagged }) => flagged).length;
  const top = 28 + keysHeight + (flags > 0 && flags <= MAX_LABELS ? 28 : 0);
  const bottom = top + areaHeight;
  const points = series.flatMap((each) => each.points).filter(([, y]) => Number.isFinite(y));
  const xs = points.map(([at]) => at);
  const ys = [...points.map(([, at]) => at as number), ...rules.map((rule) => rule.y)];
  const [x, y] = [scaleOf(xAxis, xs, MARGIN.left, right), scaleOf(yAxis, ys, bottom, top)];
  const parts = [
    label(MARGIN.left, 16, plot.title, `fill="${INK}" font-weight="600" font-size="13"`),
    ...keys,
    ...y.ticks.flatMap((tick) => [
      line(MARGIN.left, y.at(tick), right, y.at(tick), GRID),
      label(MARGIN.left - 7, y.at(tick) + 4, formatNumber(tick), `fill="${FAINT}" text-anchor="end"`),
    ]),
    ...x.ticks.flatMap((tick) => [
      line(x.at(tick), bottom, x.at(tick), bottom + 4, FAINT),
      label(
        x.at(tick),
        bottom + 16,
        (xAxis.format ?? formatNumber)(tick),
        `fill="${FAINT}" text-anchor="middle"`,
      ),
    ]),
    line(MARGIN.left, bottom, right, bottom, FAINT),
    label((MARGIN.left + right) / 2, bottom + 30, xAxis.label ?? '', `fill="${FAINT}" text-anchor="middle"`),
    ...drawBands(bands, x.at, top, bottom, right),
    ...series.flatMap((each, place) => drawSeries(each, place, x.at, y.at)),
    ...rules.flatMap((rule) => [
      line(MARGIN.left, y.at(rule.y), right, y.at(rule.y), INK, 'stroke-dasharray="4 4" opacity="0.6"'),
      label(
        right - 2,
        y.at(rule.y) - 4,
        rule.label,
        `fill="${INK}" text-anchor="end" stroke="#fff" stroke-width="3" paint-order="stroke"`,
      ),
    ]),
  ];
  return [parts.join(''), bottom + MARGIN.bottom + 4];
}

export function svg(title: string, width: number, height: number, body: string): string {
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" role="img" aria-label="${escaped(title)}" font-family="system-ui, sans-serif" font-size="11.5"><rect width="100%" height="100%" fill="#fff"/>${body}</svg>`;
}

export function plotted(plot: Plot, width = 1000, areaHeight = 170): string {
  const [body, height] = draw(plot, width, areaHeight, true);
  return svg(plot.title, width, height, body);
}

/** Small plots of the same series in a grid, under one legend. */
export function panels(plots: readonly Plot[], columns: number, width = 1000): string {
  const [keys, top] = legend(plots[0]?.series ?? [], MARGIN.left, 20, width);
  const drawn = plots.map((plot) => draw(plot, width / columns, 170, false));
  const rowHeight = (drawn[0]?.[1] ?? 0) + 8;
  const placed = drawn.map(
    ([body], at) =>
      `<g transform="translate(${px(((at % columns) * width) / columns)} ${top + 18 + Math.floor(at / columns) * rowHeight})">${body}</g>`,
  );
  const title = plots.map((plot) => plot.title).join('; ');
  return svg(
    title,
    width,
    top + 18 + Math.ceil(plots.length / columns) * rowHeight,
    [...keys, ...placed].join('\n'),
  );
}
