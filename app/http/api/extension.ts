import type { Route } from '../route.ts';

/** One time series of a metric: its labels and its value. */
export type Series = readonly [labels: Readonly<Record<string, string>>, value: number];
/** A metric without a value, or without any series, is left out of the scrape. */
export type MetricValues = number | null | undefined | readonly Series[];
/** Prometheus metrics by name. One whose name ends in `_total` is a counter, and any other a gauge. */
export type Metrics = Readonly<Record<string, readonly [help: string, values: MetricValues]>>;

/** An entry of `parameters` in a definitions file. */
export interface Parameter {
  readonly component: string;
  readonly vhost: string;
  readonly name: string;
  readonly value: unknown;
}

/** What a feature adds to the HTTP API. */
export interface ApiExtension {
  readonly routes?: readonly Route[];
  /** Called for each scrape of `/metrics`. No metric may have more than `mostSeries` series for things that clients make. */
  metrics?(mostSeries: number): Metrics | Promise<Metrics>;
  /** Gives its entries for an export of definitions. */
  exportParameters?(): Parameter[];
  /** Imports an entry of a definitions file, by its component. A `BrokerError` leaves the entry out, with that reason. */
  readonly importParameter?: Readonly<Record<string, (parameter: Parameter) => Promise<unknown>>>;
  /** Called on the broker through which a vhost was deleted, for the feature to delete what it keeps there. */
  vhostDeleted?(vhost: string): void;
}
