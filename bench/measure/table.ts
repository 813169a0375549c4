import type { Figures } from './trial.ts';

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] as number) + (sorted[Math.ceil(middle)] as number)) / 2;
}

function shown(value: number): string {
  return value.toLocaleString('en-US', { maximumFractionDigits: value < 10 ? 1 : 0 });
}

function summary(values: readonly number[] = []): string {
  if (values.length < 2) return values.map(shown).join('');
  return `${shown(median(values))} (${shown(Math.min(...values))} to ${shown(Math.max(...values))})`;
}

/** Collects the figures of many runs, and prints each one's median, least and greatest as Markdown. */
export class Table {
  private readonly rows = new Map<string, { heads: string[]; values: Map<string, number[]> }>();

  constructor(private readonly columns: readonly string[]) {}

  add(measurement: string, column: string, figures: Figures): void {
    for (const [figure, value] of Object.entries(figures)) {
      const heads = [measurement, figure];
      const row = this.rows.get(heads.join()) ?? { heads, values: new Map<string, number[]>() };
      this.rows.set(heads.join(), row);
      row.values.set(column, [...(row.values.get(column) ?? []), value]);
    }
  }

  toString(): string {
    const head = ['Measurement', 'Figure', ...this.columns];
    const body = Array.from(this.rows.values(), ({ heads, values }) => [
      ...heads,
      ...this.columns.map((column) => summary(values.get(column))),
    ]);
    const widths = head.map((title, at) =>
      Math.max(title.length, ...body.map((row) => row[at]?.length ?? 0)),
    );
    return [head, widths.map((width) => '-'.repeat(width)), ...body]
      .map((cells) => `| ${cells.map((cell, at) => cell.padEnd(widths[at] as number)).join(' | ')} |`)
      .join('\n');
  }
}
