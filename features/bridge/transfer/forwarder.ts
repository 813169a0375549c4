import type { Clock, Timer } from '../../../runtime/index.ts';
import type { Message } from '../../../broker/model/index.ts';
import type { Outcome, Target, Refusal, Received } from './ends.ts';

const FIRST_OFFER_MS = 500;
const LAST_OFFER_MS = 5000;

type Fate = 'forwarded' | 'refused' | 'looped';

export interface ForwarderHost {
  readonly clock: Clock;
  /** The message as the target is to get it, or why it mustn't go there. */
  prepare(received: Received): Message | 'looped' | Refusal;
  /** Of a message that the target refused for being full: why it would do so even when empty, if that is known. */
  neverFits(message: Message): string | undefined;
  setAside(message: Message, reason: string): Promise<void>;
  /** A message has been settled at the source. */
  finished(fate: Fate): void;
  targetIsFull(): void;
  fail(error: unknown): void;
}

interface Outgoing {
  readonly received: Received;
  readonly message: Message;
  /** While the target is being asked whether it takes the message's route. */
  isProbing: boolean;
  refusal: string | undefined;
  wasBounced?: true;
}

/**
 * Takes the messages of one attempt to the target in order, and settles each at the source once the target has
 * confirmed it or it is set aside. A message that the target may close on goes alone, so that no other is repeated.
 */
export class Forwarder {
  /** How many messages it has been given, and how many of those it has settled. */
  accepted = 0;
  settled = 0;
  private waiting: Outgoing[] = [];
  private readonly sent = new Set<Outgoing>();
  private isOneAlone = false;
  /** Those that the target refused for being full. */
  private bounced: Outgoing[] = [];
  private offerTimer: Timer | undefined;
  private offerMs = FIRST_OFFER_MS;
  private settingAside = Promise.resolve();
  private hasFailedToSetAside = false;
  private stage: 'forwarding' | 'draining' | 'stopped' = 'forwarding';
  private drained: (() => void) | undefined;

  /** The first `suspects` messages go alone, to find the one that the target closed on last time. */
  constructor(
    private readonly host: ForwarderHost,
    private readonly targetEnd: Target,
    public suspects: number,
  ) {}

  take(received: Received): void {
    if (this.stage !== 'forwarding') return;
    if (!received.hasMore) this.accepted++;
    const message = this.host.prepare(received);
    if (message === 'looped') return this.finish(received, 'looped');
    if ('refused' in message) return this.setAside(received, message.refused);
    const probing = this.targetEnd.probe?.(message);
    const outgoing: Outgoing = { received, message, isProbing: probing !== undefined, refusal: undefined };
    this.waiting.push(outgoing);
    void probing?.then((refusal) => {
      outgoing.isProbing = false;
      outgoing.refusal = refusal;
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
    if (blame === undefined || culprit === undefined) return this.settingAside;
    if (others.length > 0) this.suspects = others.length + 1;
    else this.setAside(culprit.received, blame);
    return this.settingAside;
  }

  /**
   * For a source that has failed. Resolves once the target has taken what is in hand. Dialling again before that would
   * only have the source count more failed deliveries. A full target is offered just one, as all will come again.
   */
  async drain(): Promise<void> {
    this.stage = 'draining';
    this.bounced.splice(1);
    if (!this.isIdle) await new Promise<void>((resolve) => (this.drained = resolve));
    await this.settingAside;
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
      if (next.isProbing || this.isOneAlone) return;
      if (next.refusal !== undefined) {
        this.setAside((this.waiting.shift() as Outgoing).received, next.refusal);
        continue;
      }
      const goesAlone = this.suspects > 0 || this.targetEnd.mayCloseOn?.(next.message) === true;
      if (goesAlone && this.sent.size > 0) return;
      this.isOneAlone = goesAlone;
      this.send(this.waiting.shift() as Outgoing);
    }
  }

  private send(outgoing: Outgoing): void {
    this.sent.add(outgoing);
    try {
      this.targetEnd.send(outgoing.message, (outcome) => this.answered(outgoing, outcome));
    } catch (error) {
      this.host.fail(error);
    }
  }

  private answered(outgoing: Outgoing, outcome: Outcome): void {
    if (this.stage === 'stopped' || !this.sent.delete(outgoing)) return;
    this.isOneAlone = false;
    this.suspects = Math.max(0, this.suspects - 1);
    if (outcome === 'full') this.bounce(outgoing);
    else if (outcome === 'confirmed') this.confirmed(outgoing);
    else if (outcome !== 'failed') this.setAside(outgoing.received, outcome.refused);
    this.sendWaiting();
    if (this.isIdle) this.drained?.();
  }

  private confirmed(outgoing: Outgoing): void {
    // The target has room again, so the offers speed up by two for each that it takes.
    if (outgoing.wasBounced) {
      this.offerMs = FIRST_OFFER_MS;
      this.waiting.unshift(...this.bounced.splice(0, 2));
    }
    this.finish(outgoing.received, 'forwarded');
  }

  /** Only one is offered again at a time, because an exchange gives each offer to those of its queues that have room. */
  private bounce(outgoing: Outgoing): void {
    const reason = this.host.neverFits(outgoing.message);
    if (reason !== undefined) return this.setAside(outgoing.received, reason);
    outgoing.wasBounced = true;
    if (this.stage === 'forwarding' || this.bounced.length === 0) this.bounced.push(outgoing);
    this.host.targetIsFull();
    this.offerLater();
  }

  private offerLater(): void {
    this.offerTimer ??= this.host.clock.after(this.offerMs, () => {
      this.offerTimer = undefined;
      if (this.bounced.length === 0) return;
      this.offerMs = Math.min(1.5 * this.offerMs, LAST_OFFER_MS);
      if (!this.waiting[0]?.wasBounced) this.waiting.unshift(this.bounced.shift() as Outgoing);
      this.offerLater();
      this.sendWaiting();
    });
  }

  /** One after the other, so that the last part of a message is settled only if all its parts are stored. */
  private setAside(received: Received, reason: string): void {
    this.settingAside = this.settingAside.then(async () => {
      if (this.stage === 'stopped' || this.hasFailedToSetAside) return;
      try {
        await this.host.setAside(received.message, reason);
        this.finish(received, 'refused');
      } catch (error) {
        this.hasFailedToSetAside = true;
        this.host.fail(error);
      }
    });
  }

  private finish(received: Received, fate: Fate): void {
    if (this.stage === 'stopped') return;
    received.settle();
    if (received.hasMore) return;
    this.settled++;
    this.host.finished(fate);
  }
}
