/**
 * Distributed recovery: each broker is watched by its N nearest suitable brokers, its proposers. When it
 * fails, each sends a plan to the first live broker of its chain, which accepts the best.
 */
import { type Recovery, RecoveryAgent, type RecoveryOptions, residentsOf } from '../recovery/index.ts';
import { SetupError } from '../runtime/index.ts';
import { ProposerChoice } from './scope.ts';

interface ProposerOptions extends RecoveryOptions {
  /** How many brokers watch this one, which is how many concurrent failures are survived. */
  readonly proposers: number;
}

export function startProposer(options: ProposerOptions): Recovery {
  const { topology, proposers } = options;
  if (!Number.isSafeInteger(proposers) || proposers < 1)
    throw new SetupError(`the number of proposers must be a whole number of at least 1, not ${proposers}`);
  const choice = new ProposerChoice(proposers);
  return new RecoveryAgent(options, {
    name: 'proposer',
    tolerance: proposers,
    watchers: () => choice.choose(topology.self, residentsOf(topology), topology.distanceVector()),
  });
}
