/** The console's icons, drawn as inline SVG. */
import type { JSX } from 'preact';

const ring = (x: number, y: number, r: number): string =>
  `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

/** SVG paths in a box of 20 by 20. */
const PATHS = {
  map: `${ring(10, 4.5, 2)}${ring(4.5, 15, 2)}${ring(15.5, 15, 2)}M9 6.4 5.5 13.2M11 6.4l3.5 6.8M6.5 15h7`,
  recoveries: 'M3.5 10a6.5 6.5 0 1 0 2-4.7L3.5 7.2M3.5 3.5v3.7h3.7M10 6.8V10l2.2 1.6',
  queues: 'M3 5.5h14v9H3zM7.7 5.5v9M12.3 5.5v9',
  exchanges: 'M2.5 10H8l4-5h5M8 10l4 5h5M15 2.8 17.2 5 15 7.2M15 12.8l2.2 2.2-2.2 2.2',
  good: `${ring(10, 10, 7.5)}M6.8 10.2 9 12.4l4.2-4.6`,
  warn: 'M10 3 2.5 16.5h15zM10 8.3v3.5M10 14.2v.01',
  bad: `${ring(10, 10, 7.5)}M10 6.2v4.4M10 13.6v.01`,
  landmark: 'M5 17.5V3h10.5L13 6.8l2.5 3.7H5',
  search: `${ring(9, 9, 5.5)}M13 13l4 4`,
  leave: 'M8 3.5H4v13h4M8.5 10H17M14 6.8l3.2 3.2-3.2 3.2',
  close: 'M5 5l10 10M15 5 5 15',
  back: 'M12 5l-5 5 5 5',
  next: 'M8 5l5 5-5 5',
  arrow: 'M4 10h12M12 6l4 4-4 4',
} as const;

/** The name of one of the console's own icons, or the SVG path of a feature's. */
export type Glyph = keyof typeof PATHS | { readonly path: string };

export function Icon({ name }: { name: Glyph }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 20 20" aria-hidden="true">
      <path d={typeof name === 'string' ? PATHS[name] : name.path} />
    </svg>
  );
}
