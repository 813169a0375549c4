/** Formats a command's result: as JSON with `--json`, and otherwise as a table or a sentence. */
import { paint, printable, say } from './terminal.ts';

type Plain = string | number | boolean | null | undefined | readonly string[];
/** Numbers line up on the right, lists get commas, and nothing shows as a dash. */
export type Cell = Plain | { readonly text: string; readonly style: Parameters<typeof paint>[0] };

/** Maps each heading to the function that gives its cell for a row. */
export type Columns<Row> = Readonly<Record<string, (row: Row) => Cell>>;

const WIDE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{Emoji_Presentation}]/gu;

/** The columns that a text takes on a terminal: none for a combining mark, and two for a wide character. */
function widthOf(text: string): number {
  return text.replace(/\p{M}/gu, '').replace(WIDE, '  ').replace(/./gu, ' ').length;
}

const isStyled = (cell: Cell): cell is Exclude<Cell, Plain> =>
  typeof cell === 'object' && cell !== null && 'style' in cell;

function textOf(cell: Cell): string {
  if (isStyled(cell)) return printable(cell.text);
  if (typeof cell === 'boolean') return cell ? 'yes' : 'no';
  return printable(String(cell ?? '')) || '-';
}

/** Prints a table, with control characters in its cells escaped. Without rows it prints `none` instead. */
export function table<Row>(rows: readonly Row[], columns: Columns<Row>, none: string): void {
  if (rows.length === 0) return say(none);
  const filled = Object.entries(columns).map(([heading, cellOf]) => {
    const cells: Cell[] = [{ text: heading.toUpperCase(), style: 'bold' }, ...rows.map(cellOf)];
    const texts = cells.map(textOf);
    const width = texts.reduce((widest, text) => Math.max(widest, widthOf(text)), 0);
    const isNumeric = cells.some((cell) => typeof cell === 'number');
    return texts.map((text, line) => {
      const cell = cells[line];
      const [shown, padding] = [
        isStyled(cell) ? paint(cell.style, text) : text,
        ' '.repeat(width - widthOf(text)),
      ];
      return isNumeric ? padding + shown : shown + padding;
    });
  });
  for (let line = 0; line <= rows.length; line++)
    say(
      filled
        .map((column) => column[line])
        .join('  ')
        .trimEnd(),
    );
}

/** A vhost column, which is left out if every row is in the default vhost. */
export function vhostColumn<Row extends { readonly vhost: string }>(rows: readonly Row[]): Columns<Row> {
  return rows.every(({ vhost }) => vhost === '/') ? {} : { vhost: ({ vhost }) => vhost };
}

/** JSON that is safe to print: `JSON.stringify` leaves some control characters that a terminal would act on. */
export function jsonText(value: unknown, indent?: number): string {
  return JSON.stringify(value, undefined, indent).split('\n').map(printable).join('\n');
}

/** With `--json` prints the value, and otherwise lets `forPeople` print. */
export function show(flags: { readonly json?: boolean }, value: unknown, forPeople: () => void): void {
  if (flags.json) say(jsonText(value, 2));
  else forPeople();
}

/** With `--json` prints the rows as they are, and otherwise as a table. */
export function showTable<Row>(
  flags: { readonly json?: boolean },
  rows: readonly Row[],
  columns: Columns<Row>,
  none: string,
): void {
  show(flags, rows, () => table(rows, columns, none));
}

/** With `--json` prints the value, and otherwise the sentence. */
export function tell(flags: { readonly json?: boolean }, value: unknown, sentence: string): void {
  show(flags, value, () => say(printable(sentence)));
}

/** A cell for a figure that the broker may not know. */
export function ifKnown(value: number | null | undefined, text: (value: number) => string): Cell {
  return value === null || value === undefined ? undefined : text(value);
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}

export function bytesText(bytes: number): string {
  const units = ['B', 'kB', 'MB', 'GB', 'TB'];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  const amount = bytes / 1000 ** power;
  return `${amount.toFixed(power > 0 && amount < 10 ? 1 : 0)} ${units[power]}`;
}

export function bitRateText(bytesPerSecond: number): string {
  return bytesText(8 * bytesPerSecond).replace('B', 'bit/s');
}

export function durationText(ms: number): string {
  const steps = { d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000 };
  const [unit, size] = Object.entries(steps).find(([, each]) => ms >= 2 * each) ?? ['ms', 1];
  return `${Math.round(ms / size)} ${unit}`;
}
