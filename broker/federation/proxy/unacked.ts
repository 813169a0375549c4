import { IdSet, type Message, NO_MESSAGE, type ReadonlyIdSet } from '../../model/index.ts';
import type { Delivery } from '../api.ts';
import type { ExtensionAnswer } from '../extension.ts';
import type { Flow, OpOf } from '../flow/index.ts';

const REQUEUES = ['returned', 'released', 'unseen'] as const;
type Outcome = 'settled' | 'rejected' | (typeof REQUEUES)[number];

/** A delivery that reports its outcome to its proxy's `Unacked`, once. */
export class HeldDelivery implements Delivery {
  publishedAtMs: number | undefined = undefined;
  private unacked: Unacked | undefined;

  constructor(
    unacked: Unacked,
    readonly source: number,
    readonly counter: number,
    public message: Message,
    readonly redelivered: boolean,
    readonly returns: number,
  ) {
    this.unacked = unacked;
  }

  ack(): void {
    this.end('settled');
  }

  reject(): void {
    this.end('rejected');
  }

  requeue(): void {
    this.end('returned');
  }

  release(): void {
    this.end('released');
  }

  giveBack(): void {
    this.end('unseen');
  }

  forgetMessage(): void {
    this.message = NO_MESSAGE;
  }

  private end(outcome: Outcome): void {
    this.unacked?.note(this.source, this.counter, outcome);
    this.unacked = undefined;
  }
}

/**
 * Tracks one queue's unacknowledged deliveries on this broker, and the acks that the holders haven't stored yet. A new
 * home is told of both, so that it delivers neither again.
 */
export class Unacked {
  private readonly held = new IdSet();
  private readonly unstored = new IdSet();
  /** Ids that were rejected and aren't dead-lettered yet. The rejects are repeated to a new home. */
  private readonly rejecting = new IdSet();
  /** Outcomes that haven't been sent to the home yet. Until then their ids stay in `held`. */
  private untoldSettles: IdSet | undefined = undefined;
  private untoldOthers: Map<Outcome, IdSet> | undefined = undefined;

  constructor(private readonly changed: () => void) {}

  get isEmpty(): boolean {
    return (
      this.held.size + this.unstored.size + this.rejecting.size === 0 && this.untoldSettles === undefined
    );
  }

  take({ source, counter, message, redelivered, returns }: OpOf<'deliver' | 'timed' | 'got'>): HeldDelivery {
    this.held.add(source, counter);
    return new HeldDelivery(this, source, counter, message, redelivered, returns);
  }

  borrow({ body, lent }: OpOf<'extensionAnswer'>): ExtensionAnswer {
    this.held.addAll(lent);
    let open = lent;
    const end = (outcome: Outcome): void => {
      open.forEach((source, counter) => this.note(source, counter, outcome));
      open = new IdSet();
    };
    return { body, lent, ack: () => end('settled'), release: () => end('released') };
  }

  note(source: number, counter: number, outcome: Outcome): void {
    this.untold(outcome).add(source, counter);
    this.changed();
  }

  tell(flow: Flow, areAcksLazy: boolean): void {
    const { untoldSettles: settled, untoldOthers: others } = this;
    this.untoldSettles = this.untoldOthers = undefined;
    if (settled !== undefined) {
      this.held.removeAll(settled);
      this.unstored.addAll(settled);
      flow.send({ type: 'settle', ids: settled }, areAcksLazy);
    }
    if (others === undefined) return;
    for (const ids of others.values()) this.held.removeAll(ids);
    const rejected = others.get('rejected');
    if (rejected !== undefined) {
      this.rejecting.addAll(rejected);
      flow.send({ type: 'reject', ids: rejected });
    }
    for (const how of REQUEUES) {
      const ids = others.get(how);
      if (ids !== undefined) flow.send({ type: 'requeue', ids, how });
    }
  }

  stored(ids: ReadonlyIdSet): void {
    this.unstored.removeAll(ids);
    this.rejecting.removeAll(ids);
  }

  /** What a new home must know when the proxy attaches. Open rejects are sent again once it has answered. */
  report(): { unacked: IdSet; settled: IdSet } {
    if (this.rejecting.size > 0) this.untold('rejected').addAll(this.rejecting);
    this.held.addAll(this.rejecting);
    return { unacked: this.held.clone(), settled: this.unstored.clone() };
  }

  private untold(outcome: Outcome): IdSet {
    if (outcome === 'settled') return (this.untoldSettles ??= new IdSet());
    const ids = this.untoldOthers?.get(outcome) ?? new IdSet();
    (this.untoldOthers ??= new Map()).set(outcome, ids);
    return ids;
  }
}
