/** What speaks for one broker as the new home of one entity. */
export interface Merits {
  readonly hasData: boolean;
  /** The mean round-trip time to the brokers whose clients use the entity. */
  readonly distanceMs: number;
  /** From 0 for no entities to 1 for the most that any candidate could end up with. */
  readonly load: number;
}

/** The heaviest load weighs as much as this distance, so load decides only among the about equally near. */
const FULL_LOAD_MS = 4;

/** The distance that halves a candidate's nearness. */
const HALF_NEARNESS_MS = 50;

/**
 * Yes-or-no merits, the weightiest first. Each outweighs all that follow it together, and the last
 * outweighs any distance and load.
 */
const REQUIREMENTS: readonly ((merits: Merits) => boolean)[] = [(merits) => merits.hasData];

/** Above 0 and at most 100. Higher is better. */
export function score(merits: Merits): number {
  let rank = 0;
  for (const isMet of REQUIREMENTS) rank = rank * 2 + (isMet(merits) ? 1 : 0);
  const nearness = HALF_NEARNESS_MS / (HALF_NEARNESS_MS + merits.distanceMs + FULL_LOAD_MS * merits.load);
  return (100 * (rank + nearness)) / 2 ** REQUIREMENTS.length;
}
