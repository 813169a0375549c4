import type { BrokerId } from '../../topology/index.ts';
import type { Claimed, Move } from '../entities.ts';
import { type Demands, type Item, pack } from './packing.ts';
import { score } from './scoring.ts';

/** A broker that may take entities: reachable, and not draining. */
interface Candidate {
  readonly id: BrokerId;
  readonly load: number;
}

interface PlannedMove extends Move {
  readonly hasData: boolean;
  readonly score: number;
}

export interface Plan {
  readonly moves: readonly PlannedMove[];
  /** Each broker that was weighed, with its mean score over the entities for which it was. */
  readonly candidates: readonly { readonly id: BrokerId; readonly score: number; readonly moves: number }[];
}

/** A candidate's part in the plan so far. */
interface CandidateTally {
  readonly candidate: Candidate;
  readonly distancesMs: Map<BrokerId, number>;
  moves: number;
  weighed: number;
  scoreSum: number;
}

/** Limits the homes tried for an entity with reservations, since each needs all its routes worked out. */
const MOST_PACKED_HOMES = 16;

type BetweenMs = (a: BrokerId, b: BrokerId) => number;

function meanDistanceMs(
  tally: CandidateTally,
  clientBrokers: readonly BrokerId[],
  betweenMs: BetweenMs,
): number {
  let sumMs = 0;
  for (const clientBroker of clientBrokers) {
    let ms = tally.distancesMs.get(clientBroker);
    if (ms === undefined) {
      ms = betweenMs(tally.candidate.id, clientBroker);
      tally.distancesMs.set(clientBroker, ms);
    }
    sumMs += ms;
  }
  return clientBrokers.length === 0 ? 0 : sumMs / clientBrokers.length;
}

/** The new homes of the entities whose reservations fit somewhere. A holder that isn't chosen stays a standby. */
function packed(
  entities: readonly Claimed[],
  demands: Demands,
  homesFor: (entity: Claimed) => readonly BrokerId[],
): ReadonlyMap<string, BrokerId> {
  const classes = demands.classes();
  const items = entities.flatMap((entity): Item[] => {
    const { key, holders } = entity;
    if (!classes.has(key)) return [];
    const options = homesFor(entity).flatMap((to) => {
      const needs = demands.needs(key, [to, ...holders.filter((holder) => holder !== to)]);
      return needs === undefined ? [] : [{ to, hasData: holders.includes(to), needs }];
    });
    return [{ key, isHard: classes.get(key) === 'hard', options }];
  });
  return pack(items, items.length === 0 ? new Map() : demands.taken(new Set(items.map(({ key }) => key))));
}

/**
 * Chooses a new home for each entity. One with reservations goes where those fit. Any other goes to its best-scoring
 * holder or, if it has none, to the best of all candidates. Each move adds to its
 * candidate's load, which spreads the entities that follow.
 */
export function planMoves(
  entities: readonly Claimed[],
  candidates: readonly Candidate[],
  betweenMs: BetweenMs,
  demands?: Demands,
): Plan {
  const all = candidates.map(
    (candidate): CandidateTally => ({ candidate, distancesMs: new Map(), moves: 0, weighed: 0, scoreSum: 0 }),
  );
  const byId = new Map(all.map((tally) => [tally.candidate.id, tally]));
  const among = (ids: readonly BrokerId[]): CandidateTally[] =>
    ids.map((id) => byId.get(id)).filter((tally) => tally !== undefined);
  const fullLoad = Math.max(0, ...candidates.map((candidate) => candidate.load)) + entities.length;

  const homesFor = ({ holders, clientBrokers }: Claimed): BrokerId[] =>
    [...new Set([...among(holders), ...among(clientBrokers), ...all])]
      .slice(0, MOST_PACKED_HOMES)
      .map((tally) => tally.candidate.id);
  const fitting = demands && packed(entities, demands, homesFor);

  const moves: PlannedMove[] = [];
  for (const { key, epoch, holders, clientBrokers } of entities) {
    const fit = fitting?.get(key);
    const holding = among(holders);
    const hasData = fit === undefined ? holding.length > 0 : holders.includes(fit);
    const choice = fit === undefined ? undefined : among([fit]);
    let best: CandidateTally | undefined;
    let bestScore = 0;
    for (const tally of choice ?? (hasData ? holding : all)) {
      const load = (tally.candidate.load + tally.moves) / fullLoad;
      const points = score({ hasData, distanceMs: meanDistanceMs(tally, clientBrokers, betweenMs), load });
      tally.weighed++;
      tally.scoreSum += points;
      if (points <= bestScore) continue;
      best = tally;
      bestScore = points;
    }
    if (best === undefined) continue;
    best.moves++;
    moves.push({
      key,
      epoch,
      to: best.candidate.id,
      isUsed: clientBrokers.length > 0,
      hasData,
      score: bestScore,
    });
  }
  return {
    moves,
    candidates: all
      .filter((tally) => tally.weighed > 0)
      .map(({ candidate, scoreSum, weighed, moves }) => ({
        id: candidate.id,
        score: scoreSum / weighed,
        moves,
      })),
  };
}
