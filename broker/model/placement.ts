import { schema } from '../../runtime/index.ts';
import type { BrokerId } from '../../topology/index.ts';

/**
 * Where an exchange or queue lives. A change of home raises the epoch. The home's own changes, such as a new standby,
 * raise only the revision, so a home that was cut off can never outrank its successor.
 */
export interface Placement {
  readonly epoch: number;
  readonly home: BrokerId;
  readonly revision: number;
  /** The home, then its standbys. */
  readonly holders: readonly BrokerId[];
}

export const placementCodec: schema.Codec<Placement> = schema.struct({
  epoch: schema.uint,
  home: schema.name,
  revision: schema.uint,
  holders: schema.list(schema.name),
});

function compareText(a: string, b: string): number {
  if (a === b) return 0;
  return a < b ? -1 : 1;
}

/** A total order: of two placements the higher wins, and only equal ones compare as 0. */
export function comparePlacements(a: Placement, b: Placement): number {
  if (a === b) return 0;
  return (
    a.epoch - b.epoch ||
    compareText(a.home, b.home) ||
    a.revision - b.revision ||
    compareText(a.holders.join(), b.holders.join())
  );
}
