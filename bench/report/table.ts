/** A report's tables as plain data, and the formatting of their numbers. */

export interface Table {
  readonly title: string;
  readonly headings: readonly string[];
  readonly rows: readonly (readonly string[])[];
  /** The number of columns on the left that name a row. The others hold figures. */
  readonly keyColumns: number;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] as number) + (sorted[Math.ceil(middle)] as number)) / 2;
}

export function formatNumber(value: number): string {
  const size = Math.abs(value);
  return value.toLocaleString('en-US', { maximumFractionDigits: size < 10 ? 2 : size < 100 ? 1 : 0 });
}

/** The median, and with `range` the least and the greatest. */
export function summary(given: readonly (number | null | undefined)[], range = true): string {
  const values = given.filter((value) => typeof value === 'number' && Number.isFinite(value)) as number[];
  if (values.length === 0) return '';
  const [least, most] = [formatNumber(Math.min(...values)), formatNumber(Math.max(...values))];
  return formatNumber(median(values)) + (range && least !== most ? ` (${least} to ${most})` : '');
}

/** Makes a table without the columns that are empty in every row. */
export function tableOf(
  title: string,
  headings: readonly string[],
  rows: readonly string[][],
  keyColumns: number,
): Table {
  const isUsed = (_: unknown, at: number): boolean => rows.some((row) => row[at] !== '');
  return {
    title,
    headings: headings.filter(isUsed),
    rows: rows.map((row) => row.filter(isUsed)),
    keyColumns: headings.slice(0, keyColumns).filter(isUsed).length,
  };
}

/** As Markdown that also reads well in a terminal. */
export function markdown({ title, headings, rows, keyColumns }: Table): string {
  const widths = headings.map((heading, at) =>
    rows.reduce((most, row) => Math.max(most, row[at]?.length ?? 0), Math.max(2, heading.length)),
  );
  const rule = widths.map((width, at) => (at < keyColumns ? '-'.repeat(width) : `${'-'.repeat(width - 1)}:`));
  const pad = (cell: string, at: number): string =>
    cell[at < keyColumns ? 'padEnd' : 'padStart'](widths[at] as number);
  return `${title}\n\n${[headings, rule, ...rows].map((cells) => `| ${cells.map(pad).join(' | ')} |`).join('\n')}`;
}
