/** The graph of links that the records make. */
import type { MemberRecord } from './record.ts';

/** A broker in the graph of links. */
export interface Vertex {
  /** Counts from 0, and never changes. */
  readonly index: number;
  record: MemberRecord;
  edges: readonly Edge[] | undefined;
}

export interface Edge {
  readonly to: Vertex;
  readonly rttMs: number;
  /** The worse of what its two ends say. */
  readonly grade: number;
  readonly joinsSites: boolean;
  /** It joins two sites, or is thin. */
  readonly isFar: boolean;
}

export interface Graph {
  edges(vertex: Vertex): readonly Edge[];
}
