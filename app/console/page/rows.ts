/** What the page reads from the HTTP API's general routes. docs/reference/http-api.md has the whole of each. */

export type Arguments = Readonly<Record<string, unknown>>;

export interface Page<Row> {
  readonly items: readonly Row[];
  readonly page: number;
  readonly page_count: number;
  readonly filtered_count: number;
  readonly total_count: number;
}

export interface Health {
  readonly status: string;
  readonly reasons?: readonly { readonly kind: string; readonly detail: string }[];
}

export type MessageStats = Partial<
  Record<`${'publish' | 'deliver_get' | 'ack'}_details`, { readonly rate: number }>
>;

export interface Overview {
  readonly node: string;
  readonly message_stats?: MessageStats;
  readonly queue_totals?: { readonly messages: number };
  readonly object_totals?: {
    readonly queues: number;
    readonly connections: number;
    readonly consumers: number;
  };
}

/** A row of `/api/nodes`. A broker that didn't answer has only `id`. */
export interface Node {
  readonly id: string;
  readonly version?: string;
  readonly uptime?: number;
  readonly connections?: number;
  readonly mem_used?: number | null;
  readonly mem_limit?: number | null;
  readonly mem_alarm?: boolean;
  readonly disk_free?: number | null;
  readonly disk_free_alarm?: boolean;
}

/** An entity with its home (`node`) and all its holders (`members`), the home first. */
export interface Placed {
  readonly name: string;
  readonly vhost: string;
  readonly node: string;
  readonly members: readonly string[];
}

interface Declared extends Placed {
  readonly durable: boolean;
  readonly auto_delete: boolean;
  readonly arguments: Arguments;
  readonly policy?: string;
}

export interface Queue extends Declared {
  readonly state: string;
  /** The brokers out of reach that may have messages which no other has. */
  readonly stranded_on?: readonly string[];
  readonly exclusive: boolean;
  /** The holders that can be reached, and how many it should have. */
  readonly online: readonly string[];
  readonly copies: number;
  readonly messages_ready: number | null;
  readonly messages_unacknowledged: number | null;
  readonly consumers: number | null;
  readonly message_stats?: MessageStats;
  readonly effective_policy_definition?: Arguments;
}

export interface Exchange extends Declared {
  readonly type: string;
  readonly internal: boolean;
  readonly built_in: boolean;
}

export interface Binding {
  readonly vhost: string;
  readonly source: string;
  readonly destination: string;
  readonly destination_type: 'queue' | 'exchange';
  readonly routing_key: string;
  readonly arguments: Arguments;
}

export interface Message {
  readonly exchange: string;
  readonly routing_key: string;
  readonly redelivered: boolean;
  readonly properties: Arguments;
  readonly payload: string;
  readonly payload_bytes: number;
  readonly payload_encoding: 'string' | 'base64';
}

export interface Proposal {
  readonly proposer: string;
  readonly score: number;
  readonly candidates: readonly { readonly broker: string; readonly move_count: number }[];
}

export type Phase = 'detection' | 'wait' | 'check' | 'planning' | 'arbitration' | 'execution';

export interface Recovery {
  readonly id: string;
  readonly failed: string;
  readonly mechanism: 'proposer' | 'landmark' | 'backstop';
  readonly evidence: {
    readonly noticed_by: string;
    readonly cause: 'closed' | 'silent' | 'unreachable';
    readonly probes: readonly { readonly from: string }[];
  };
  readonly proposals: readonly Proposal[];
  readonly arbitrator: string;
  readonly winner: string;
  readonly move_count: number;
  readonly moves: readonly { readonly entity: string; readonly to: string; readonly has_data: boolean }[];
  readonly links: readonly { readonly from: string; readonly to: string }[];
  readonly phases_ms: Readonly<Record<Phase, number>>;
}
