import type { Signal } from '../../runtime/index.ts';
import type { UnackedBudget } from './consume/index.ts';
import type { Staging } from './staging/index.ts';

/** Tells the protocols that this broker is short of disk or memory. Clients may then do everything but publish. */
export interface Alarm {
  /** The reason that clients are given. Undefined while the alarm is off. */
  readonly reason: string | undefined;
  readonly changed: Signal;
  /** Where publishes wait during an alarm. Without it, they wait in memory. */
  readonly staging?: Staging;
  readonly unacked?: UnackedBudget;
}
