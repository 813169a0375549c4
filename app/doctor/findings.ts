/** One row of the report of `oigy doctor`, about this machine or about a peer. */
export interface Finding {
  /** Only a problem makes the command fail. */
  readonly level: 'ok' | 'note' | 'problem';
  readonly subject: string;
  readonly text: string;
}

/** The fields of a row of `/api/nodes` that the doctor reads. */
export interface NodeSummary {
  readonly id: string;
  readonly name: string;
  readonly running: boolean;
  readonly addresses: readonly string[];
  readonly hops: number | null;
}
