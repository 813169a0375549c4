import type { JSX } from 'preact';

const ring = (x: number, y: number, r: number): string =>
  `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

/** Strokes on a grid of 20. */
const PATHS = {
  map: `${ring(10, 4.5, 2)}${ring(4.5, 15, 2)}${ring(15.5, 15, 2)}M9 6.4 5.5 13.2M11 6.4l3.5 6.8M6.5 15h7`,
  recoveries: 'M3.5 10a6.5 6.5 0 1 0 2-4.7L3.5 7.2M3.5 3.5v3.7h3.7M10 6.8V10l2.2 1.6',
  queues: 'M3 5.5h14v9H3zM7.7 5.5v9M12.3 5.5v9',
  exchanges: 'M2.5 10H8l4-5h5M8 10l4 5h5M15 2.8 17.2 5 15 7.2M15 12.8l2.2 2.2-2.2 2.2',
  subscriptions: `${ring(10, 11, 6)}M10 11l2.4-2.6M8 2.5h4`,
  topics: 'M3 4h14l-5.3 6.4v5L8.3 17v-6.6z',
  spaces: 'M6.5 3.5h-3v13h3M13.5 3.5h3v13h-3M7 10h.01M10 10h.01M13 10h.01',
  bridges: 'M2 13h16M5.5 5v11M14.5 5v11M5.5 6c2 5 7 5 9 0M5.5 6 2 10.5M14.5 6l3.5 4.5',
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

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 20 20" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
