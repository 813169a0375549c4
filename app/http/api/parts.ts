import type { BrokerId, Member } from '../../../topology/index.ts';
import type { Operator, Sources } from '../../operator/index.ts';

/** The outcome of moving this broker's queues and exchanges to other brokers. */
export interface HandOver {
  /** Whether a running broker was there to take them. */
  readonly hasTaker: boolean;
  /** How many of them are still homed here. */
  readonly left: number;
}

/** What an administrator can do with the federation key. */
export interface KeyAdmin {
  /** Lists the members, and the brokers that were forgotten. */
  known(): readonly Member[];
  /** Returns the token with which one more broker may join. */
  invite(validMs: number): string;
  /** Replaces the key. Resolves with the members that have the new one, and those that get it when they are back. */
  rotate(shutOut: readonly BrokerId[]): Promise<{ told: Member[]; away: Member[] }>;
}

/** The running parts of a broker that routes show and act on. A feature's `start` gets the same. */
export interface Parts extends Sources {
  readonly operator: Operator;
  readonly keys: KeyAdmin;
  readonly handOver: (withinMs: number) => Promise<HandOver>;
}

/** Loads the readers of request bodies, which a broker that nobody configures over HTTP never needs. */
export const bodies = (): Promise<typeof import('../bodies/index.ts')> => import('../bodies/index.ts');
