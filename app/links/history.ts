import type { Clock } from '../../runtime/index.ts';
import type { BrokerId } from '../../topology/index.ts';

/** A link's two ends, and the traits that are still worth showing once it is down. */
export interface Ends {
  readonly gateway: BrokerId;
  readonly peer: BrokerId;
  readonly isThin: boolean;
  readonly isMetered: boolean;
}

/** A link as it was last seen. Brokers exchange and save these, so the time is an age. */
export interface Sighting extends Ends {
  readonly link: string;
  readonly isUp: boolean;
  /** How long it has been up, or down. */
  readonly forMs: number;
  /** Whether the change was seen as it happened, and not just found after a start. */
  readonly isWitnessed: boolean;
}

type Entry = Omit<Sighting, 'forMs'> & { readonly sinceMs: number };

/** Remembers which far links a site has had, and since when each has been up or down. */
export class LinkHistory {
  private readonly entries = new Map<string, Entry>();
  /** The links whose present state has been seen since this broker started. */
  private readonly observed = new Set<string>();

  /** `offMs` is how long ago the sightings were saved. A link that was up then counts as down from this start. */
  constructor(
    private readonly clock: Clock,
    saved: readonly Sighting[] = [],
    offMs = 0,
  ) {
    for (const each of saved)
      this.put({ ...each, isUp: false, forMs: each.isUp ? 0 : each.forMs + offMs, isWitnessed: false });
  }

  has(link: string): boolean {
    return this.entries.has(link);
  }

  all(): Sighting[] {
    const nowMs = this.clock.now();
    return Array.from(this.entries.values(), ({ sinceMs, ...rest }) => ({
      ...rest,
      forMs: Math.round(nowMs - sinceMs),
    }));
  }

  /** Takes the links that are up now. Returns whether any has come, gone or changed its gateways. */
  observe(up: ReadonlyMap<string, Ends>): boolean {
    let isChanged = false;
    for (const link of new Set([...this.entries.keys(), ...up.keys()])) {
      const [before, ends] = [this.entries.get(link), up.get(link)];
      const isUp = ends !== undefined;
      const { gateway, peer, isThin, isMetered } = ends ?? (before as Entry);
      const isSame = before?.isUp === isUp;
      isChanged ||= !isSame || before.gateway !== gateway || before.peer !== peer;
      const { sinceMs, isWitnessed } = isSame
        ? before
        : { sinceMs: this.clock.now(), isWitnessed: this.observed.has(link) };
      this.entries.set(link, { link, gateway, peer, isThin, isMetered, isUp, sinceMs, isWitnessed });
      if (isUp) this.observed.add(link);
    }
    return isChanged;
  }

  /** Learns of links that are down, and of when a link changed while this broker wasn't there to see it. */
  merge(sightings: readonly Sighting[]): void {
    for (const theirs of sightings) {
      const ours = this.entries.get(theirs.link);
      const isBetter =
        ours === undefined ||
        (!ours.isWitnessed &&
          ours.isUp === theirs.isUp &&
          (theirs.isWitnessed || theirs.forMs > this.clock.now() - ours.sinceMs));
      if (isBetter) this.put(theirs);
    }
  }

  delete(link: string): void {
    this.entries.delete(link);
    this.observed.delete(link);
  }

  private put({ forMs, ...rest }: Sighting): void {
    this.entries.set(rest.link, { ...rest, sinceMs: this.clock.now() - forMs });
  }
}
