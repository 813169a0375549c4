import { Signal } from '../../runtime/index.ts';
import type { Link } from './link.ts';
import type { BrokerId, FarLink, WireBytes } from '../mesh.ts';
import { PeerHistory } from './peer-history.ts';

/** The most links to one neighbour, over different networks. */
const MAX_LINKS = 4;

/** This broker's links, by neighbour. A link counts as working once the peer's records have come over it. */
export class Neighbours {
  /** The link that carries a neighbour's traffic has changed. */
  readonly changed = new Signal();
  private readonly byPeer = new Map<BrokerId, Link[]>();
  private readonly working = new Set<Link>();
  /** The link that carries the traffic for each neighbour's boot: its oldest working one, or the newest after a far one. */
  private readonly carriers = new Map<number, Link>();
  private readonly histories = new Map<BrokerId, PeerHistory>();
  private links: readonly Link[] = [];

  all(): readonly Link[] {
    return this.links;
  }

  linksTo(id: BrokerId): readonly Link[] {
    return this.byPeer.get(id) ?? [];
  }

  isFull(id: BrokerId): boolean {
    return this.linksTo(id).length >= MAX_LINKS;
  }

  carrier(boot: number): Link | undefined {
    return this.carriers.get(boot);
  }

  ids(): BrokerId[] {
    return Array.from(this.carriers.values(), (link) => link.peer).sort();
  }

  /** The link that carries each neighbour's traffic. */
  inUse(): Link[] {
    return [...this.carriers.values()];
  }

  farLinks(): FarLink[] {
    return Array.from(this.carriers.values()).flatMap((link) => (link.isFar ? [link.describe()] : []));
  }

  wireBytes(): ReadonlyMap<BrokerId, WireBytes> {
    return new Map(
      Array.from(this.histories).flatMap(([peer, { wire }]) => (wire ? [[peer, { ...wire }]] : [])),
    );
  }

  historyOf(peer: BrokerId): PeerHistory {
    const history = this.histories.get(peer) ?? new PeerHistory();
    this.histories.set(peer, history);
    return history;
  }

  /** Whether the link works, but another to the same neighbour has its traffic. */
  isReplaced(link: Link): boolean {
    return this.working.has(link) && this.carriers.get(link.boot) !== link;
  }

  add(link: Link): void {
    this.links = [...this.links, link];
    this.byPeer.set(link.peer, [...this.linksTo(link.peer), link]);
  }

  setWorking(link: Link): void {
    if (!link.retired) this.working.add(link);
    this.elect(link);
  }

  /** Takes the link out of use. The peer closes it when it hears of that. */
  retire(link: Link): void {
    if (link.retired) return;
    link.retired = true;
    link.send({ type: 'retire' });
    this.working.delete(link);
    this.elect(link);
  }

  /** Returns whether the link was the last that worked to its peer. */
  remove(link: Link): boolean {
    this.links = this.links.filter((other) => other !== link);
    const rest = this.linksTo(link.peer).filter((other) => other !== link);
    if (rest.length > 0) this.byPeer.set(link.peer, rest);
    else this.byPeer.delete(link.peer);
    const worked = this.working.delete(link);
    this.elect(link);
    return worked && !this.carriers.has(link.boot);
  }

  private elect({ peer, boot }: Link): void {
    const working = this.linksTo(peer).filter((link) => link.boot === boot && this.working.has(link));
    // A far link is doubled only when the old one is dead at the other end, or metered.
    const carrier = working[0]?.isFar ? working.at(-1) : working[0];
    if (carrier === this.carriers.get(boot)) return;
    if (carrier === undefined) this.carriers.delete(boot);
    else this.carriers.set(boot, carrier);
    this.changed.emit();
  }
}
