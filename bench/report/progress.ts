import type { Counts } from '../generator/traffic.ts';
import type { Observer } from '../run/run.ts';
import { shown } from './table.ts';

/** A file or a pipe gets about so many lines of progress for a run. */
const LINES = 10;

export interface Screen {
  readonly isTTY?: boolean | undefined;
  readonly columns?: number | undefined;
  write(text: string): unknown;
}

/** Tells how a run is going: in a terminal on one line that is rewritten, under the events. */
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
      `${shown(rate)}/s`,
      `${shown(total('delivered'))} delivered`,
      `${shown(total('lost'))} on their way`,
      ...(['duplicates', 'late'] as const).filter(total).map((key) => `${shown(total(key))} ${key}`),
    ];
    const line = `${this.stamp(atMs)}  ${counts.length > 0 ? parts.join(', ') : 'watching'}`;
    this.last = { atMs, delivered: total('delivered') };
    screen.write(screen.isTTY ? `\r\x1b[K${line.slice(0, (screen.columns || 80) - 1)}` : `${line}\n`);
  }

  private stamp(atMs: number | undefined): string {
    return (atMs === undefined ? '' : `${(atMs / 1000).toFixed(1)} s`).padStart(9);
  }
}
