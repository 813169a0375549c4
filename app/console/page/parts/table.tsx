/** Tables that show one page at a time, however many rows there are. On a phone each row is a small card. */
import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { path } from '../api.ts';
import { count } from '../format.ts';
import { type Polled, usePoll, useSettled } from '../hooks.ts';
import type { Page } from '../rows.ts';
import { Icon } from './icon.tsx';
import { Empty, Waiting } from './pieces.tsx';
import { Stale } from './stale.tsx';

const PAGE_SIZE = 50;

export interface Column<Row> {
  readonly title: string;
  readonly cell: (row: Row) => ComponentChildren;
  /** `whole` never wraps, and `wide` has a line to itself on a phone. */
  readonly kind?: 'figure' | 'whole' | 'wide';
  /** In a `PagedTable`: the field by which its heading sorts, the highest first. */
  readonly sort?: string;
}

interface Look<Row> {
  /** The plural noun for the rows, such as "queues". */
  readonly noun: string;
  readonly columns: readonly Column<Row>[];
  readonly keyOf: (row: Row) => string;
  /** Shown in place of a table without rows. */
  readonly empty: ComponentChildren;
}

interface Query {
  readonly search: string;
  readonly page: number;
  readonly sort?: string | undefined;
}

interface FrameProps<Row> extends Look<Row> {
  readonly page: Page<Row>;
  readonly query: Query;
  readonly onQuery: (query: Query) => void;
}

function Pager<Row>({ page: { page, page_count: pages }, query, onQuery }: FrameProps<Row>): JSX.Element {
  const step = (to: number, label: string, icon: 'back' | 'next'): JSX.Element => {
    const exists = to >= 1 && to <= pages;
    const go = (): void => onQuery(exists ? { ...query, page: to } : query);
    return (
      <button type="button" class="button plain" aria-label={label} aria-disabled={!exists} onClick={go}>
        <Icon name={icon} />
      </button>
    );
  };
  return (
    <div class="pager">
      {step(page - 1, 'Previous page', 'back')}
      {count(page)} of {count(pages)}
      {step(page + 1, 'Next page', 'next')}
    </div>
  );
}

function ColumnHead<Row>(
  props: Pick<FrameProps<Row>, 'query' | 'onQuery'> & { column: Column<Row> },
): JSX.Element {
  const { title, kind, sort } = props.column;
  const isSorted = sort !== undefined && sort === props.query.sort;
  const toggle = (): void => props.onQuery({ ...props.query, page: 1, sort: isSorted ? undefined : sort });
  return (
    <th scope="col" class={kind} aria-sort={isSorted ? 'descending' : undefined}>
      {sort === undefined ? (
        title
      ) : (
        <button type="button" onClick={toggle}>
          {title}
        </button>
      )}
    </th>
  );
}

function Frame<Row>(props: FrameProps<Row>): JSX.Element {
  const { noun, columns, keyOf, page, query, onQuery } = props;
  // Preact needs distinct keys, even for two rows that look the same.
  const keys = page.items
    .map(keyOf)
    .map((key, index, all) => (all.indexOf(key) < index ? `${key}\n${index}` : key));
  if (page.total_count === 0) return <div class="listing">{props.empty}</div>;
  const isFiltered = page.filtered_count < page.total_count;
  return (
    <div class="listing">
      {(page.total_count > 8 || query.search !== '') && (
        <div class="toolbar">
          <label class="search">
            <Icon name="search" />
            <input
              type="search"
              aria-label={`Filter the ${noun}`}
              placeholder="Filter by name"
              autocapitalize="none"
              value={query.search}
              onInput={(event) => onQuery({ ...query, search: event.currentTarget.value, page: 1 })}
            />
          </label>
          <span class="quiet" role="status">
            {isFiltered && `${count(page.filtered_count)} of `}
            {count(page.total_count)} {noun}
          </span>
          {page.page_count > 1 && <Pager {...props} />}
        </div>
      )}
      {page.items.length === 0 ? (
        <Empty icon="search" title={`No ${noun} match`} />
      ) : (
        <table aria-label={noun}>
          <thead>
            <tr>
              {columns.map((column) => (
                <ColumnHead key={column.title} {...{ column, query, onQuery }} />
              ))}
            </tr>
          </thead>
          <tbody>
            {page.items.map((row, index) => (
              <tr key={keys[index]}>
                {columns.map(({ title, cell, kind }) => (
                  <td key={title} data-title={title} class={kind}>
                    {cell(row)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </div>
  );
}

/** A table for a route that gives all its rows at once. The search matches against each row's key. */
export function Table<Row>({ rows, ...look }: Look<Row> & { rows: Polled<readonly Row[]> }): JSX.Element {
  const [query, setQuery] = useState<Query>({ search: '', page: 1 });
  if (rows.data === undefined) return <Waiting on={rows} />;
  const wanted = query.search.trim().toLowerCase();
  const matching = rows.data.filter((row) => look.keyOf(row).toLowerCase().includes(wanted));
  const pages = Math.max(1, Math.ceil(matching.length / PAGE_SIZE));
  const number = Math.min(query.page, pages);
  const page = {
    items: matching.slice((number - 1) * PAGE_SIZE, number * PAGE_SIZE),
    page: number,
    page_count: pages,
    filtered_count: matching.length,
    total_count: rows.data.length,
  };
  return (
    <>
      <Frame {...look} page={page} query={query} onQuery={setQuery} />
      <Stale of={rows} />
    </>
  );
}

/** A table for a route that does the paging, searching and sorting itself. */
export function PagedTable<Row>({ route, ...look }: Look<Row> & { route: string }): JSX.Element {
  const [query, setQuery] = useState<Query>({ search: '', page: 1 });
  const search = useSettled(query.search.trim());
  const { page, sort } = query;
  const order = sort === undefined ? '' : path`&sort=${sort}&sort_reverse=true`;
  // Sorting by a figure makes the broker fetch the figures of every row, so it is polled less often.
  const everyMs = sort === undefined ? 2000 : 5000;
  const address = route + path`?page=${page}&page_size=${PAGE_SIZE}&name=${search}` + order;
  const polled = usePoll<Page<Row>>(address, everyMs);
  const isPastTheEnd = query.page > 1 && (polled.error?.status === 400 || polled.data?.items.length === 0);
  useEffect(() => {
    if (isPastTheEnd) setQuery((old) => ({ ...old, page: 1 }));
  }, [isPastTheEnd]);
  if (polled.data === undefined) return <Waiting on={polled} />;
  return (
    <>
      <Frame {...look} page={polled.data} query={query} onQuery={setQuery} />
      <Stale of={polled} renewing={[address]} />
    </>
  );
}
