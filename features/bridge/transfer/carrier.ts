import type { Clock, Timer } from '../../../runtime/index.ts';
import type { Message } from '../../../broker/model/index.ts';
import type { Outcome, Outlet, Taken } from './ends.ts';

const FIRST_OFFER_MS = 500;
const LAST_OFFER_MS = 5000;

export type Fate = 'forwarded' | 'refused' | 'looped';

export interface CarrierHost {
  readonly clock: Clock;
  /** The message as the target is to get it, or why it mustn't go there. */
  prepare(taken: Taken): Message | 'looped' | { readonly refused: string };
  /** Of a message that the target refused for being full: why it would do so even when empty, if that is known. */
  neverFits(message: Message): string | undefined;
  setAside(message: Message, reason: string): Promise<void>;
  /** A message has been settled at the source. */
  finished(fate: Fate): void;
  targetIsFull(): void;
  fail(error: unknown): void;
}

interface Load {
  readonly taken: Taken;
  readonly message: Message;
  /** While the target is being asked whether it takes the message's route. */
  isScreening: boolean;
  refusal: string | undefined;
  wasBounced?: true;
}

/**
 * Takes the messages of one attempt to the target in order, and settles each at the source once the target has
 * confirmed it or it is set aside. A message that the target may close on goes alone, so that no other is repeated.
 */
export class Carrier {
  /** How many messages it has been given, and how many of those it has settled. */
  taken = 0;
  settled = 0;
  private waiting: Load[] = [];
  private readonly sent = new Set<Load>();
  private isOneAlone = false;
  /** Those that the target refused for being full. */
  private bounced: Load[] = [];
  private offerTimer: Timer | undefined;
  private offerMs = FIRST_OFFER_MS;
  private asides = Promise.resolve();
  private hasLostAside = false;
  private stage: 'carrying' | 'draining' | 'stopped' = 'carrying';
  private drained: (() => void) | undefined;

  /** The first `suspects` messages go alone, to find the one that the target closed on last time. */
  constructor(
    private readonly host: CarrierHost,
    private readonly outlet: Outlet,
    public suspects: number,
  ) {}

  take(taken: Taken): void {
    if (this.stage !== 'carrying') return;
    if (!taken.hasMore) this.taken++;
    const message = this.host.prepare(taken);
    if (message === 'looped') return this.finish(taken, 'looped');
    if ('refused' in message) return this.setAside(taken, message.refused);
    const screening = this.outlet.screen?.(message);
    const load: Load = { taken, message, isScreening: screening !== undefined, refusal: undefined };
    this.waiting.push(load);
    void screening?.then((refusal) => {
      load.isScreening = false;
      load.refusal = refusal;
      this.sendWaiting();
    });
    this.sendWaiting();
  }

  /**
   * For a target that has failed. If it closed on a message, `blame` is its reason. Resolves once what is to be set
   * aside has been.
   */
  abandon(blame: string | undefined): Promise<void> {
    const [culprit, ...others] = this.sent;
    this.stage = 'draining';
    this.sent.clear();
    this.waiting = [];
    this.bounced = [];
    if (blame === undefined || culprit === undefined) return this.asides;
    if (others.length > 0) this.suspects = others.length + 1;
    else this.setAside(culprit.taken, blame);
    return this.asides;
  }

  /**
   * For a source that has failed. Resolves once the target has taken what is in hand. Dialling again before that would
   * only have the source count more failed deliveries. A full target is offered just one, as all will come again.
   */
  async drain(): Promise<void> {
    this.stage = 'draining';
    this.bounced.splice(1);
    if (!this.isIdle) await new Promise<void>((resolve) => (this.drained = resolve));
    await this.asides;
  }

  stop(): void {
    this.stage = 'stopped';
    this.offerTimer?.cancel();
  }

  private get isIdle(): boolean {
    return this.waiting.length + this.sent.size + this.bounced.length === 0;
  }

  private sendWaiting(): void {
    for (let [next] = this.waiting; next !== undefined && this.stage !== 'stopped'; [next] = this.waiting) {
      if (next.isScreening || this.isOneAlone) return;
      if (next.refusal !== undefined) {
        this.setAside((this.waiting.shift() as Load).taken, next.refusal);
        continue;
      }
      const goesAlone = this.suspects > 0 || this.outlet.mayCloseOn?.(next.message) === true;
      if (goesAlone && this.sent.size > 0) return;
      this.isOneAlone = goesAlone;
      this.send(this.waiting.shift() as Load);
    }
  }

  private send(load: Load): void {
    this.sent.add(load);
    try {
      this.outlet.send(load.message, (outcome) => this.answered(load, outcome));
    } catch (error) {
      this.host.fail(error);
    }
  }

  private answered(load: Load, outcome: Outcome): void {
    if (this.stage === 'stopped' || !this.sent.delete(load)) return;
    this.isOneAlone = false;
    this.suspects = Math.max(0, this.suspects - 1);
    if (outcome === 'full') this.bounce(load);
    else if (outcome === 'confirmed') this.confirmed(load);
    else if (outcome !== 'failed') this.setAside(load.taken, outcome.refused);
    this.sendWaiting();
    if (this.isIdle) this.drained?.();
  }

  private confirmed(load: Load): void {
    // The target has room again, so the offers speed up by two for each that it takes.
    if (load.wasBounced) {
      this.offerMs = FIRST_OFFER_MS;
      this.waiting.unshift(...this.bounced.splice(0, 2));
    }
    this.finish(load.taken, 'forwarded');
  }

  /** Only one is offered again at a time, because an exchange gives each offer to those of its queues that have room. */
  private bounce(load: Load): void {
    const reason = this.host.neverFits(load.message);
    if (reason !== undefined) return this.setAside(load.taken, reason);
    load.wasBounced = true;
    if (this.stage === 'carrying' || this.bounced.length === 0) this.bounced.push(load);
    this.host.targetIsFull();
    this.offerLater();
  }

  private offerLater(): void {
    this.offerTimer ??= this.host.clock.after(this.offerMs, () => {
      this.offerTimer = undefined;
      if (this.bounced.length === 0) return;
      this.offerMs = Math.min(1.5 * this.offerMs, LAST_OFFER_MS);
      if (!this.waiting[0]?.wasBounced) this.waiting.unshift(this.bounced.shift() as Load);
      this.offerLater();
      this.sendWaiting();
    });
  }

  /** One after the other, so that the last part of a message is settled only if all its parts are stored. */
  private setAside(taken: Taken, reason: string): void {
    this.asides = this.asides.then(async () => {
      if (this.stage === 'stopped' || this.hasLostAside) return;
      try {
        await this.host.setAside(taken.message, reason);
        this.finish(taken, 'refused');
      } catch (error) {
        this.hasLostAside = true;
        this.host.fail(error);
      }
    });
  }

  private finish(taken: Taken, fate: Fate): void {
    if (this.stage === 'stopped') return;
    taken.settle();
    if (taken.hasMore) return;
    this.settled++;
    this.host.finished(fate);
  }
}
