/** The JSON that the page reads from the HTTP API, beyond the types that it shares with the broker. */
import type { Arguments, EntityRow } from '../../http/rows/index.ts';

export type * from '../../http/rows/index.ts';

export interface Page<Row> {
  readonly items: readonly Row[];
  readonly page: number;
  readonly page_count: number;
  readonly filtered_count: number;
  readonly total_count: number;
}

/** An entity with its home (`node`) and all its holders (`members`), the home first. */
export type Placed = Pick<EntityRow, 'name' | 'vhost' | 'node' | 'members'>;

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
