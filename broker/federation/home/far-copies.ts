import type { Timer } from '../../../runtime/index.ts';
import { isOutbox, type QueueRecord } from '../definitions.ts';
import type { Needs } from '../parts.ts';
import type { QueueState } from './queue-state.ts';

type Parts = Needs<'mesh' | 'placer' | 'scheduler'>;

/** How long a site's own broker gets to come back, as from a restart, before a backlog is copied to another site. */
const RETURN_MS = 10 * 60_000;
/** At a site that has too few brokers anyway, outboxes get this long to say which messages they keep. */
const SETTLING_MS = 20_000;

/** Decides when the backlog of a queue that lacks near standbys is worth the link to another site. */
export class FarCopies {
  private shortSinceMs: number | undefined;
  private timer: Timer | undefined;

  constructor(
    private readonly parts: Parts,
    private readonly record: QueueRecord,
    private readonly state: QueueState,
  ) {}

  /** Whether the queue has all its copies at this site. */
  get isComplete(): boolean {
    const { replication, settings } = this.state;
    let near = 0;
    for (const id of replication.placement.holders) if (!this.parts.mesh.isFar(id)) near++;
    return near >= settings.copies;
  }

  /** How long a far standby is still spared the backlog. Forwarding is an outbox's way of copying that. */
  get backlogWaitMs(): number {
    if (isOutbox(this.record)) return Infinity;
    return this.hasEnoughMembers ? this.leftMs(RETURN_MS) : 0;
  }

  /** With `isOffered`, a far broker has a copy already, so that it costs little to make it a standby again. */
  update(isOffered = false): void {
    const { mesh, placer, scheduler } = this.parts;
    const { copy, replication, settings } = this.state;
    this.stop();
    if (this.isComplete) this.shortSinceMs = undefined;
    else this.shortSinceMs ??= scheduler.now();
    if (replication.placement.holders.length >= settings.copies || isOutbox(this.record)) return;
    if (!mesh.members().some(({ id }) => mesh.isFar(id) && placer.canHold(id))) return;
    const waitMs = this.hasEnoughMembers ? this.leftMs(RETURN_MS) : isOffered ? 0 : this.leftMs(SETTLING_MS);
    if (waitMs > 0) this.timer = scheduler.after(waitMs + 1, () => this.update());
    else if (copy.held.size > replication.keptElsewhere.size) placer.wantFarStandby(this.record);
  }

  stop(): void {
    this.timer?.cancel();
  }

  private get hasEnoughMembers(): boolean {
    return this.parts.placer.sites.near().length >= this.state.settings.copies;
  }

  private leftMs(waitMs: number): number {
    const nowMs = this.parts.scheduler.now();
    return Math.max(0, (this.shortSinceMs ?? nowMs) + waitMs - nowMs);
  }
}
