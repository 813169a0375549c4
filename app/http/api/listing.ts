/** Filters, sorts and pages a listing, and picks its columns, by the query parameters of RabbitMQ's API. */
import { nameTest } from '../../../broker/index.ts';
import { messageOf } from '../../../runtime/index.ts';
import { type Call, HttpError, ok, type Reply } from '../route.ts';
import type { Freshness } from '../rows/index.ts';

const USUAL_PAGE_SIZE = 100;
const LARGEST_PAGE_SIZE = 500;
const MOST_COLUMNS = 100;

type Json = Record<string, unknown>;
const isObject = (value: unknown): value is Json => typeof value === 'object' && value !== null;

export function wholeNumberIn(
  query: URLSearchParams,
  name: string,
  least: number,
  most: number,
): number | undefined {
  const given = query.get(name);
  if (given === null) return undefined;
  if (/^\d+$/.test(given) && Number(given) >= least && Number(given) <= most) return Number(given);
  throw new HttpError(400, `${name} must be a whole number from ${least} to ${most}`);
}

/** Reads the parameter `fresh`, whose default is `usual`. */
export function freshnessOf({ query, staleness }: Call, usual = false): Freshness {
  const given = query.get('fresh') ?? String(usual);
  if (given !== 'true' && given !== 'false') throw new HttpError(400, 'fresh must be true or false');
  return { isFresh: given === 'true', staleness };
}

/** Gets a nested field by a path such as `message_stats.publish_details.rate`. */
function fieldAt(row: unknown, path: readonly string[]): unknown {
  return path.reduce(
    (value, name) => (isObject(value) && Object.hasOwn(value, name) ? value[name] : undefined),
    row,
  );
}

function picked(value: unknown, paths: readonly (readonly string[])[]): unknown {
  if (!isObject(value) || paths.some((path) => path.length === 0)) return value;
  if (Array.isArray(value)) return value.map((item) => picked(item, paths));
  const fields = Object.entries(value).flatMap(([name, field]) => {
    const within = paths.filter(([first]) => first === name).map((path) => path.slice(1));
    return within.length === 0 ? [] : [[name, picked(field, within)]];
  });
  return Object.fromEntries(fields);
}

export function withColumns(query: URLSearchParams, value: unknown): unknown {
  const columns = query.get('columns')?.split(',');
  if (columns === undefined || columns[0] === '') return value;
  if (columns.length > MOST_COLUMNS) throw new HttpError(400, `give at most ${MOST_COLUMNS} columns`);
  return picked(
    value,
    columns.map((column) => column.split('.')),
  );
}

function nameTestIn(query: URLSearchParams): (name: string) => boolean {
  const wanted = query.get('name') ?? '';
  if (query.get('use_regex') !== 'true') return (name) => name.toLowerCase().includes(wanted.toLowerCase());
  try {
    return nameTest(`(?i)${wanted}`);
  } catch (error) {
    throw new HttpError(400, `name must be a regular expression, and is an ${messageOf(error)}`);
  }
}

/** Orders numbers by size and the rest as text. Missing values come first. */
function compare(a: unknown, b: unknown): number {
  if (a === undefined || a === null || b === undefined || b === null)
    return Number(a !== undefined && a !== null) - Number(b !== undefined && b !== null);
  if (typeof a === 'number' && typeof b === 'number') return a - b;
  const textOf = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));
  const [first, second] = [textOf(a), textOf(b)];
  return Number(first > second) - Number(first < second);
}

export interface Listing<Item> {
  /** The items in their default order. */
  readonly items: readonly Item[];
  readonly nameOf: (item: Item) => string;
  /** Makes the rows, which may be costly. It gets one page only, unless a field of the rows decides the order. */
  readonly rowsOf: (items: readonly Item[]) => readonly object[] | Promise<readonly object[]>;
}

export async function listed<Item>(
  query: URLSearchParams,
  { items, nameOf, rowsOf }: Listing<Item>,
): Promise<Reply> {
  const page = wholeNumberIn(query, 'page', 1, Number.MAX_SAFE_INTEGER);
  const size = wholeNumberIn(query, 'page_size', 1, LARGEST_PAGE_SIZE) ?? USUAL_PAGE_SIZE;
  const matches = nameTestIn(query);
  const chosen = items.filter((item) => matches(nameOf(item)));
  const pageCount = Math.ceil(chosen.length / size);
  if (page !== undefined && page > Math.max(pageCount, 1))
    throw new HttpError(400, `page ${page} is out of range: there are ${pageCount}`);
  const cut = <Each>(all: Each[]): Each[] => {
    if (query.get('sort_reverse') === 'true') all.reverse();
    return page === undefined ? all : all.slice((page - 1) * size, page * size);
  };
  const sort = query.get('sort') || undefined;
  if (sort === 'name') chosen.sort((a, b) => compare(nameOf(a), nameOf(b)));
  const path = sort === 'name' ? undefined : sort?.split('.');
  const rows =
    path === undefined
      ? await rowsOf(cut(chosen))
      : cut([...(await rowsOf(chosen))].sort((a, b) => compare(fieldAt(a, path), fieldAt(b, path))));
  const shown = withColumns(query, rows);
  if (page === undefined) return ok(shown);
  const counts = { item_count: rows.length, filtered_count: chosen.length, total_count: items.length };
  return ok({ items: shown, page, page_size: size, page_count: pageCount, ...counts });
}

/** As `listed`, for rows that are complete and have a `name`. */
export function listedRows(
  query: URLSearchParams,
  rows: readonly { readonly name: string }[],
): Promise<Reply> {
  return listed(query, { items: rows, nameOf: ({ name }) => name, rowsOf: (some) => some });
}
