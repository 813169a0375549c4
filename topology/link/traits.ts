import type { FrameOf } from '../wire.ts';

/** What one end says of a link. Each trait holds for the link if either end says so. */
export type Traits = Omit<FrameOf<'traits'>, 'type'>;

export const NO_TRAITS: Traits = { isThin: false, isMetered: false, isSpent: false, hasShares: false };

export function areSame(a: Traits, b: Traits): boolean {
  return (Object.keys(NO_TRAITS) as (keyof Traits)[]).every((name) => a[name] === b[name]);
}
