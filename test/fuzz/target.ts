import type { Random } from '../../runtime/index.ts';

/** Counts one case, by what became of it. A round that throws has failed. */
export type Tally = (outcome: 'taken' | 'refused') => void;

/** One case or, where cases share a broker, several. All that happens in it follows from `random`. */
export type Round = (random: Random, tally: Tally) => void | Promise<void>;

/** Whether the parser took its input. It may refuse it only with an error of these kinds. */
export function attempt(parse: () => unknown, ...refusals: (new (...given: never[]) => Error)[]) {
  try {
    parse();
    return 'taken';
  } catch (error) {
    if (refusals.some((kind) => error instanceof kind)) return 'refused';
    throw error;
  }
}
