import { type Clock, Signal } from '../../runtime/index.ts';
import type { BrokerId, Distance, Lane, Mesh } from '../../topology/index.ts';
import { encodeMessage, type Message, type WillHead } from '../messages.ts';
import type { WillEntry, Will } from './will.ts';

/** A broker that is back renews its will within this time, if it still wants this watcher. */
const RENEWAL_MS = 5000;

interface KeptWill {
  head: WillHead;
  readonly distances: Map<BrokerId, Distance>;
  readonly entities: Map<string, WillEntry>;
  /** The lane that keeps it up to date, while that is open. */
  lane: Lane | undefined;
  lapsesAtMs?: number | undefined;
}

/** The watcher's end: keeps the wills of the brokers that this one watches, also after their authors have failed. */
export class WillKeeper {
  /** A will came or went, or its head changed. */
  readonly changed = new Signal();
  private readonly wills = new Map<BrokerId, KeptWill>();

  constructor(
    private readonly clock: Clock,
    private readonly mesh: Mesh,
  ) {}

  get(author: BrokerId): Will | undefined {
    const will = this.wills.get(author);
    if (will?.lapsesAtMs === undefined || this.clock.now() < will.lapsesAtMs) return will;
    this.wills.delete(author);
    return undefined;
  }

  /** Returns whether the message was part of a will. */
  take(lane: Lane, message: Message): boolean {
    const kept = this.wills.get(lane.peer);
    const will = kept?.lane === lane ? kept : undefined;
    switch (message.type) {
      case 'willHead':
        if (will === undefined) this.begin(lane, message.head);
        else will.head = message.head;
        this.changed.emit();
        return true;
      case 'willDistances':
        for (const id of message.gone) will?.distances.delete(id);
        for (const { to, hops, ms } of message.changed) will?.distances.set(to, { hops, ms });
        return true;
      case 'willEntities':
        for (const key of message.gone) will?.entities.delete(key);
        for (const { holders, clientBrokers, keys } of message.changed) {
          const entry = { holders, clientBrokers };
          for (const key of keys) will?.entities.set(key, entry);
        }
        return true;
      case 'willRevoked':
        if (will !== undefined) this.drop(lane.peer);
        return true;
      default:
        return false;
    }
  }

  laneClosed(lane: Lane): void {
    const will = this.wills.get(lane.peer);
    if (will?.lane !== lane) return;
    will.lane = undefined;
    this.reachabilityChanged(lane.peer);
  }

  /** Call when a broker is found or lost. It may have chosen other watchers while it was away. */
  reachabilityChanged(author: BrokerId): void {
    const will = this.get(author) && this.wills.get(author);
    if (will === undefined) return;
    const unconfirmed = will.lane === undefined && this.mesh.reachable(author);
    will.lapsesAtMs = unconfirmed ? this.clock.now() + RENEWAL_MS : undefined;
  }

  drop(author: BrokerId): void {
    if (this.wills.delete(author)) this.changed.emit();
  }

  private begin(lane: Lane, head: WillHead): void {
    this.wills.set(lane.peer, { head, distances: new Map(), entities: new Map(), lane });
    lane.send(encodeMessage({ type: 'willKept' }));
  }
}
