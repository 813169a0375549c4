import type { Visitor } from '../../shapes.ts';
import type { Polled } from '../hooks.ts';
import type { Health, Overview } from '../rows.ts';

export interface ViewProps {
  readonly visitor: Visitor;
  readonly health: Polled<Health>;
  readonly overview: Polled<Overview>;
  /** The segments of the address after the section's own. */
  readonly place: readonly string[];
}
