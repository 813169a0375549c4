/**
 * The JSON that the HTTP API answers with, as far as the commands and the console read it too. The console's page
 * compiles against this file, so it imports nothing. docs/reference/http-api.md describes the fields.
 */

/** A field table. */
export { type Freshness, Staleness } from './staleness.ts';

export type Arguments = Readonly<Record<string, unknown>>;

export interface Reason {
  readonly kind:
    | 'island'
    | 'brokers_down'
    | 'sites_cut_off'
    | 'budget_spent'
    | 'budget_near'
    | 'brokers_low'
    | 'queues_down'
    | 'queues_incomplete'
    | 'too_few_copies'
    | 'low_disk'
    | 'low_memory'
    | 'draining';
  readonly detail: string;
}

export type Health =
  { readonly status: 'ok' } | { readonly status: 'degraded'; readonly reasons: readonly Reason[] };

/** RabbitMQ's counters of messages, each with its rate per second. */
export type Counter = 'publish' | 'deliver_get' | 'redeliver' | 'ack';
export type MessageStats = Record<Counter, number> & Record<`${Counter}_details`, { readonly rate: number }>;

/** Figures from another broker. A far one isn't asked at every request, so its figures may be old. */
export interface Aged {
  readonly figures_age_ms: number;
}

export interface Overview {
  /** What waits at this broker's site to cross to far queues. `queue_totals` leaves it out. */
  readonly outbox: Backlog;
  readonly product_name: string;
  readonly product_version: string;
  readonly rabbitmq_version: string;
  readonly disable_stats: false;
  readonly cluster_name: string;
  readonly node: string;
  readonly health: Health;
  readonly object_totals: Record<'connections' | 'channels' | 'consumers' | 'exchanges' | 'queues', number>;
  readonly queue_totals: Record<'messages' | 'messages_ready' | 'messages_unacknowledged', number>;
  readonly message_stats: MessageStats;
  readonly listeners: readonly { node: string; protocol: string; ip_address: string; port: number }[];
  readonly exchange_types: readonly { name: string; enabled: true }[];
}

/** What a broker reports on itself. This JSON also crosses links. */
export interface NodeReport {
  readonly version: string;
  readonly uptime: number;
  readonly mem_used: number | null;
  readonly mem_limit: number | null;
  readonly mem_alarm: boolean;
  readonly disk_free: number | null;
  readonly disk_free_limit: number | null;
  readonly disk_free_alarm: boolean;
  readonly connections: number;
  readonly channels: number;
  readonly consumers: number;
  /** In the queues that are homed on it. */
  readonly messages_ready: number;
  readonly messages_unacknowledged: number;
  readonly message_stats: MessageStats;
}

/**
 * Why a broker is out of reach, if that is no failure of its own. `away` is expected: it or this broker is mobile, or
 * only mobile brokers lead to it. `cut_off`: no broker of its site is in reach.
 */
export type Absence = 'away' | 'cut_off';

/** With what the broker says of itself, if it answered. */
export interface NodeRow extends Partial<NodeReport & Aged> {
  readonly name: string;
  readonly running: boolean;
  readonly absence: Absence | null;
  readonly far: boolean;
  readonly mobile: boolean;
  readonly id: string;
  readonly subnet: string;
  readonly zone: string;
  readonly landmark: boolean;
  readonly being_drained: boolean;
  readonly addresses: readonly string[];
  readonly amqp_address: string;
  readonly amqps_address: string | null;
  readonly hops: number | null;
  readonly round_trip_ms: number | null;
}

export interface EntityRow {
  readonly name: string;
  readonly vhost: string;
  readonly node: string;
  readonly members: readonly string[];
  readonly type: string;
  readonly durable: boolean;
  readonly auto_delete: boolean;
  readonly arguments: Arguments;
  readonly policy: string | undefined;
}

export interface ExchangeRow extends EntityRow {
  readonly internal: boolean;
  readonly built_in: boolean;
}

export interface QueueRow extends EntityRow {
  readonly state: 'running' | 'incomplete' | 'down' | Absence;
  /** The site that it belongs to. Its home is elsewhere while no broker there can have it. */
  readonly site: string | null;
  /** Whether its home is at another site, or behind a thin link. */
  readonly far: boolean;
  /** What was published at this broker's site, and has yet to cross to the home. */
  readonly outbox: Backlog;
  readonly figures_age_ms: number | null;
  /** The brokers out of reach that may have messages which no other has. The counts leave those out. */
  readonly stranded_on: readonly string[];
  readonly online: readonly string[];
  readonly copies: number;
  readonly exclusive: boolean;
  readonly messages: number | null;
  readonly messages_ready: number | null;
  readonly messages_unacknowledged: number | null;
  readonly message_bytes: number | null;
  readonly consumers: number | null;
  readonly message_stats: MessageStats | undefined;
  readonly operator_policy: string | undefined;
  /** Only of a quorum queue. */
  readonly delivery_limit: number | 'unlimited' | undefined;
  readonly effective_policy_definition: Arguments | undefined;
}

/** Messages that wait in outboxes. */
export interface Backlog {
  readonly messages: number;
  readonly bytes: number;
  readonly oldest_age_ms: number;
}

export interface BudgetRow {
  readonly bytes: number;
  readonly used: number;
  readonly state: 'ok' | 'near' | 'spent';
  /** The broker whose setting it is. */
  readonly set_by: string;
}

/** A link to another site, or a thin one inside this site. */
export interface LinkStatus {
  /** The far site, or for a link inside this site, the broker at its far end. */
  readonly name: string;
  readonly site: string;
  readonly between_sites: boolean;
  /** `unused` if the site is reached another way. `away` if it is down because an end is mobile. */
  readonly state: 'up' | 'down' | 'away' | 'unused';
  readonly state_ms: number;
  readonly gateway: string;
  readonly far_gateway: string;
  readonly thin: boolean;
  readonly metered: boolean;
  readonly round_trip_ms: number | null;
  readonly bytes_per_second: number | null;
  readonly today: { readonly sent: number; readonly received: number };
  readonly month: { readonly sent: number; readonly received: number };
  readonly budget: BudgetRow | null;
  /** Whether messages are held back, by this site's budget or by the far site's. */
  readonly spent: boolean;
}

export interface SiteLinkRow extends LinkStatus {
  readonly waiting: Backlog;
  /** The longest of the backlogs that make up `waiting`. */
  readonly queues: readonly (Backlog & { readonly vhost: string; readonly name: string })[];
}
