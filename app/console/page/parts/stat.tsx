/** A headline figure, with a sparkline of its recent values. */
import type { JSX } from 'preact';
import { count } from '../format.ts';
import { useHistory } from '../hooks.ts';

const [WIDTH, HEIGHT] = [100, 30];

function Sparkline({ samples }: { samples: readonly number[] }): JSX.Element | null {
  if (samples.length < 2) return null;
  const top = Math.max(1, ...samples) * 1.15;
  const line = samples
    .map(
      (value, index) =>
        `${(WIDTH * index) / (samples.length - 1)},${HEIGHT - 1 - (value / top) * (HEIGHT - 2)}`,
    )
    .join(' ');
  return (
    <svg class="sparkline" viewBox={`0 0 ${WIDTH} ${HEIGHT}`} preserveAspectRatio="none" aria-hidden="true">
      <polygon points={`0,${HEIGHT} ${line} ${WIDTH},${HEIGHT}`} />
      <polyline points={line} />
    </svg>
  );
}

interface StatProps {
  readonly label: string;
  readonly value: number | null | undefined;
  readonly unit?: string;
  /** When the value was read. With it, the values so far are drawn as a line. */
  readonly at?: number;
}

export function Stat({ label, value, unit, at }: StatProps): JSX.Element {
  const samples = useHistory(at === undefined ? undefined : (value ?? undefined), at);
  return (
    <div class="stat">
      <dt>{label}</dt>
      <dd>
        <span>
          {count(value)}
          {unit && <small> {unit}</small>}
        </span>
        <Sparkline samples={samples} />
      </dd>
    </div>
  );
}
