import type { Receipt } from '../../../federation/index.ts';
import type { ChannelHost } from './host.ts';

/** A publish that hasn't been confirmed to the client yet. It is an entry of a linked list in the order of the tags. */
class Unconfirmed implements Receipt {
  stored: boolean | undefined = undefined;
  told = false;
  next: Unconfirmed | undefined = undefined;

  constructor(
    private readonly confirms: Confirms,
    readonly tag: number,
    public previous: Unconfirmed | undefined,
  ) {}

  settled(stored: boolean): void {
    this.stored = stored;
    this.confirms.report(this);
  }
}

/** Sends a channel's publisher confirms. Those of one turn are merged as far as the order of their tags allows. */
export class Confirms {
  private lastTag = 0;
  private oldest: Unconfirmed | undefined = undefined;
  private newest: Unconfirmed | undefined = undefined;
  private settled: Unconfirmed[] = [];
  private closed = false;

  constructor(
    private readonly host: ChannelHost,
    private readonly channel: number,
  ) {}

  /** Returns the receipt for the channel's next publish, which gets the next tag. */
  add(): Receipt {
    const entry = new Unconfirmed(this, ++this.lastTag, this.newest);
    if (this.newest === undefined) this.oldest = entry;
    else this.newest.next = entry;
    this.newest = entry;
    return entry;
  }

  report(entry: Unconfirmed): void {
    if (!this.closed && this.settled.push(entry) === 1) this.host.flushLater(this);
  }

  flush(): void {
    while (this.oldest?.stored !== undefined) this.confirmRun(this.oldest);
    // The rest overtook a publish to a slower queue. A cumulative confirm would cover that too, so they go singly.
    for (const entry of this.settled) {
      if (entry.told) continue;
      this.remove(entry);
      this.host.writer.confirm(this.channel, entry.stored === true, entry.tag, false);
    }
    this.settled = [];
  }

  /** Sends the confirms that are due, and none afterwards, because the channel's number may be used again. */
  close(): void {
    this.flush();
    this.closed = true;
    this.oldest = undefined;
  }

  /** Sends one confirm for the run of oldest entries that share an outcome. */
  private confirmRun(first: Unconfirmed): void {
    let last = first;
    this.remove(first);
    while (this.oldest !== undefined && this.oldest.stored === first.stored) {
      last = this.oldest;
      this.remove(last);
    }
    this.host.writer.confirm(this.channel, first.stored === true, last.tag, last !== first);
  }

  private remove(entry: Unconfirmed): void {
    const { previous, next } = entry;
    if (previous === undefined) this.oldest = next;
    else previous.next = next;
    if (next === undefined) this.newest = previous;
    else next.previous = previous;
    entry.previous = undefined;
    entry.next = undefined;
    entry.told = true;
  }
}
