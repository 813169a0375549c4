/**
 * The JSON that the HTTP API answers with, as far as the commands and the console read it too. The console's page
 * compiles against this file, so it imports nothing. docs/reference/http-api.md describes the fields.
 */

/** A field table. */
export type Arguments = Readonly<Record<string, unknown>>;

export interface Reason {
  readonly kind:
    | 'island'
    | 'brokers_down'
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

export interface Overview {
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

/** With what the broker says of itself, if it answered. */
export interface NodeRow extends Partial<NodeReport> {
  readonly name: string;
  readonly running: boolean;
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
  readonly state: 'running' | 'incomplete' | 'down';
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
