/**
 * When a broker may drop its copy of a message. Each rule is needed: the simulator's tests weaken one at a
 * time, and see a confirmed message left on too few disks.
 */
import type { BrokerId } from '../../../topology/index.ts';
import { comparePlacements, type Placement } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';

/** 1. A holder records the placement before it acknowledges anything under it, even ids that it had already. */
export function holdUnder(copy: Copy, placement: Placement): void {
  copy.hold(placement);
}

/** 2. An acknowledgement counts only for the placement that it names. */
export function countsFor(
  ack: { readonly epoch: number; readonly revision: number },
  placement: Placement,
): boolean {
  return ack.epoch === placement.epoch && ack.revision === placement.revision;
}

/** 3. A home releases ids only under a placement with `copies` holders, all of which have stored them. */
export function mayRelease(placement: Placement, copies: number): boolean {
  return placement.holders.length >= copies;
}

/** 4. The receiver drops them only if that placement excludes it and is strictly higher than its record. */
export function mayDrop(self: BrokerId, copy: Copy, released: Placement): boolean {
  if (released.holders.includes(self)) return false;
  return copy.record === undefined || comparePlacements(released, copy.record) > 0;
}
