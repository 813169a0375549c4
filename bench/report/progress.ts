import type { Counts } from '../generator/index.ts';
import type { Observer } from '../run/index.ts';
import { formatNumber } from './table.ts';

/** A file or a pipe gets about so many lines of progress for a run. */
const LINES = 10;

export interface Screen {
  readonly isTTY?: boolean | undefined;
  readonly columns?: number | undefined;
  write(text: string): unknown;
}

/** Shows how a run is going. A terminal gets one status line under the events, which is rewritten in place. */
export class Progress implements Observer {
  private last = { atMs: 0, delivered: 0 };

  constructor(
    private readonly screen: Screen,
    private readonly durationMs: number,
  ) {}

  event(text: string, atMs?: number): void {
    this.screen.write(`${this.screen.isTTY ? '\r\x1b[K' : ''}${this.stamp(atMs)}  ${text}\n`);
  }

  progress(atMs: number, counts: readonly Counts[]): void {
    const { screen, last } = this;
    if (atMs - last.atMs < (screen.isTTY ? 400 : Math.max(1900, this.durationMs / LINES))) return;
    const total = (key: keyof Counts): number => counts.reduce((sum, each) => sum + each[key], 0);
    const rate = Math.round(((total('delivered') - last.delivered) * 1000) / (atMs - last.atMs));
    const parts = [
      `${formatNumber(rate)}/s`,
      `${formatNumber(total('delivered'))} delivered`,
      `${formatNumber(total('lost'))} on their way`,
      ...(['duplicates', 'late'] as const).filter(total).map((key) => `${formatNumber(total(key))} ${key}`),
    ];
    const line = `${this.stamp(atMs)}  ${counts.length > 0 ? parts.join(', ') : 'watching'}`;
    this.last = { atMs, delivered: total('delivered') };
    screen.write(screen.isTTY ? `\r\x1b[K${line.slice(0, (screen.columns || 80) - 1)}` : `${line}\n`);
  }

  private stamp(atMs: number | undefined): string {
    return (atMs === undefined ? '' : `${(atMs / 1000).toFixed(1)} s`).padStart(9);
  }
}
