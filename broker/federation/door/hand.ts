import { IdSet, type Message, type ReadonlyIdSet } from '../../model/index.ts';
import type { Delivery } from '../api.ts';
import type { Flow } from '../flow/flow.ts';
import type { OpOf } from '../flow/ops.ts';

type Outcome = 'settled' | 'returned' | 'unseen';

export class HeldDelivery implements Delivery {
  private hand: Hand | undefined;

  constructor(
    hand: Hand,
    readonly source: number,
    readonly counter: number,
    readonly message: Message,
    readonly redelivered: boolean,
    readonly returns: number,
  ) {
    this.hand = hand;
  }

  ack(): void {
    this.end('settled');
  }

  reject(): void {
    this.end('settled');
  }

  requeue(): void {
    this.end('returned');
  }

  /** It goes back as if it had never left: no client saw it. */
  giveBack(): void {
    this.end('unseen');
  }

  private end(outcome: Outcome): void {
    this.hand?.note(this, outcome);
    this.hand = undefined;
  }
}

/**
 * The ids that this broker's consumers have in hand, and the settles that aren't stored yet. A new home is told
 * both, so it delivers neither again.
 */
export class Hand {
  private readonly held = new IdSet();
  private readonly unstored = new IdSet();
  /** The outcomes that the home hasn't been told. Their ids count as held until then. */
  private untold: Partial<Record<Outcome, IdSet>> = {};

  constructor(private readonly changed: () => void) {}

  get isEmpty(): boolean {
    return this.held.size + this.unstored.size === 0;
  }

  take({ source, counter, message, redelivered, returns }: OpOf<'deliver' | 'got'>): HeldDelivery {
    this.held.add(source, counter);
    return new HeldDelivery(this, source, counter, message, redelivered, returns);
  }

  note({ source, counter }: HeldDelivery, outcome: Outcome): void {
    (this.untold[outcome] ??= new IdSet()).add(source, counter);
    this.changed();
  }

  tell(flow: Flow): void {
    const { settled, returned, unseen } = this.untold;
    this.untold = {};
    for (const ids of [settled, returned, unseen]) if (ids !== undefined) this.held.removeAll(ids);
    if (settled !== undefined) {
      this.unstored.addAll(settled);
      flow.send({ type: 'settle', ids: settled });
    }
    if (returned !== undefined) flow.send({ type: 'requeue', ids: returned, seen: true });
    if (unseen !== undefined) flow.send({ type: 'requeue', ids: unseen, seen: false });
  }

  stored(ids: ReadonlyIdSet): void {
    this.unstored.removeAll(ids);
  }

  report(): { inHand: IdSet; settled: IdSet } {
    return { inHand: this.held.clone(), settled: this.unstored.clone() };
  }
}
