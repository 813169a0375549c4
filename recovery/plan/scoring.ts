/** What a broker is scored by, as a candidate for the new home of one entity. */
interface Merits {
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

/** Scores a candidate above 0 and up to 100. Higher is better, and having the data outweighs any distance and load. */
export function score({ hasData, distanceMs, load }: Merits): number {
  const nearness = HALF_NEARNESS_MS / (HALF_NEARNESS_MS + distanceMs + FULL_LOAD_MS * load);
  return 50 * (Number(hasData) + nearness);
}
