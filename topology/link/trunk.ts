import type { Writer } from '../../runtime/index.ts';
import { writeLinkFrame } from '../framing.ts';
import { type BrokerId, NO_TAG, type Trunk, type TrunkHandler } from '../mesh.ts';
import type { LinkScheduler, Source } from '../scheduling/index.ts';

/** What a trunk needs of its link. */
export interface TrunkLink extends Omit<Trunk, 'wake'> {
  readonly scheduler: LinkScheduler;
}

/** A link's trunk. It takes turns with the link's `live` lanes, and holds no frames: it asks its handler for each. */
export class LinkTrunk implements Trunk, Source {
  readonly urgency = 'live';
  readonly tag = NO_TAG;
  /** Only reserved shares go by this, and a trunk has none. */
  readonly waitingBytes = 0;
  readonly peer: BrokerId;
  readonly handler: TrunkHandler;
  private isScheduled = false;
  private wasWoken = false;

  constructor(
    private readonly link: TrunkLink,
    accept: (trunk: Trunk) => TrunkHandler,
  ) {
    this.peer = link.peer;
    this.handler = accept(this);
  }

  get bytesPerSecond(): number {
    return this.link.bytesPerSecond;
  }

  get rttMs(): number {
    return this.link.rttMs;
  }

  get isSpent(): boolean {
    return this.link.isSpent;
  }

  wake(): void {
    this.wasWoken = true;
    if (this.isScheduled) return;
    this.isScheduled = true;
    this.link.scheduler.add(this);
  }

  writeNext(out: Writer, maxBytes: number): boolean {
    this.wasWoken = false;
    // The handler may wake the trunk while it is being asked.
    this.isScheduled = this.write(out, this.handler.pull(maxBytes, false)) || this.wasWoken;
    return this.isScheduled;
  }

  /** Lets frames that aren't due yet share a packet that is being written anyway. */
  writePassing(out: Writer, maxBytes: number): void {
    if (!this.isScheduled) this.write(out, this.handler.pull(maxBytes, true));
  }

  private write(out: Writer, frame: Buffer | undefined): boolean {
    if (frame === undefined) return false;
    writeLinkFrame(out, { type: 'trunk' }, frame);
    return true;
  }
}
