import type { Clock, Timer } from '../../../runtime/index.ts';
import type { Message } from '../../../broker/model/index.ts';
import type { Outcome, Target, Refusal, Received } from './ends.ts';

const FIRST_OFFER_MS = 500;
const LAST_OFFER_MS = 5000;

type Fate = 'forwarded' | 'refused' | 'looped';

export interface ForwarderHost {
  readonly clock: Clock;
  /** Returns the message as the target should get it, or the reason why it must not go there. */
  prepare(received: Received): Message | 'looped' | Refusal;
  /** For a message that a full target refused: the reason, if the target is known to refuse it even when empty. */
  neverFits(message: Message): string | undefined;
  setAside(message: Message, reason: string): Promise<void>;
  /** Called when a message has been settled at the source. */
  finished(fate: Fate): void;
  targetIsFull(): void;
  fail(error: unknown): void;
}

interface Outgoing {
  readonly received: Received;
  readonly message: Message;
  /** Set while the target is being asked whether it accepts the message's route. */
  isProbing: boolean;
  refusal: string | undefined;
  wasBounced?: true;
}

/**
 * Sends the messages of one attempt to the target in order. Each is settled at the source once the target has confirmed
 * it, or it has been *set aside* in the bridge's queue of refused messages. A message that may make the target close
 * the connection is sent alone, so that no other message has to be repeated because of it.
 */
export class Forwarder {
  /** How many messages the source has handed over, and how many of those have been settled. */
  accepted = 0;
  settled = 0;
  private waiting: Outgoing[] = [];
  private readonly sent = new Set<Outgoing>();
  private isOneAlone = false;
  /** The messages that the target refused because it was full. They are offered again later. */
  private bounced: Outgoing[] = [];
  private offerTimer: Timer | undefined;
  private offerMs = FIRST_OFFER_MS;
  private settingAside = Promise.resolve();
  private hasFailedToSetAside = false;
  private stage: 'forwarding' | 'draining' | 'stopped' = 'forwarding';
  private drained: (() => void) | undefined;

  /** The first `suspects` messages are sent alone, to find the one that made the target close in the last attempt. */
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
   * Called when the target has failed. `blame` is its reason if it closed because of a message. Resolves once all the
   * messages that are being set aside have been stored.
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
   * Called when the source has failed. Resolves once the target has taken the messages in flight: reconnecting sooner
   * would only make the source count more failed deliveries. A full target is offered just one, as all will come again.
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
    // The target has room again, so each bounced message that it accepts lets two more be offered.
    if (outgoing.wasBounced) {
      this.offerMs = FIRST_OFFER_MS;
      this.waiting.unshift(...this.bounced.splice(0, 2));
    }
    this.finish(outgoing.received, 'forwarded');
  }

  /** Only one message is offered again at a time: an exchange duplicates each offer to its queues that have room. */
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

  /**
   * Messages are set aside one at a time, so that the last part of a split one is settled only after all are stored.
   */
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
