import type { Runtime } from '../../runtime/index.ts';
import type { SessionLane } from './lane.ts';
import { openLocalLane } from './local-lane.ts';
import type { BrokerId, Lane, LaneHandler, Service, Urgency } from '../mesh.ts';
import type { Route, Router } from '../routing/index.ts';
import { type Acceptor, PeerSession } from './session.ts';

/** A stale record or a clone can make a live boot look replaced for a moment, so its session is kept. */
const BOOTS_KEPT = 3;

/** Opens lanes, and keeps a session for each boot of each peer that this broker has had lanes to. */
export class PeerSessions {
  readonly acceptors = new Map<number, Acceptor>();
  private readonly byPeer = new Map<BrokerId, Map<number, PeerSession>>();
  private lanesOpened = 0;

  constructor(
    private readonly runtime: Runtime,
    private readonly router: Router,
    private readonly routeTo: (id: BrokerId) => Route | undefined,
  ) {}

  open(peer: BrokerId, service: Service, urgency: Urgency, handler: LaneHandler, tag: number): Lane {
    const route = this.routeTo(peer);
    if (route?.previous !== undefined)
      return this.along(route).open(this.lanesOpened++, service, { urgency, tag }, handler);
    return openLocalLane(this.runtime, peer, handler, route && this.acceptors.get(service));
  }

  along(route: Route): PeerSession {
    const boots = this.byPeer.get(route.id) ?? new Map<number, PeerSession>();
    const known = boots.get(route.boot);
    if (known !== undefined) return known;
    const session = new PeerSession(this.runtime, this.router, this.acceptors, route.id);
    session.follow(route);
    this.byPeer.set(route.id, boots.set(route.boot, session));
    const [oldest] = boots.keys();
    if (boots.size > BOOTS_KEPT) boots.delete(oldest as number);
    return session;
  }

  /** Moves each session to its present route. Returns the lanes that closed, whose handlers the caller must notify. */
  onRoutesChange(): SessionLane[] {
    return [...this.byPeer].flatMap(([id, boots]) => {
      const route = this.routeTo(id);
      if (route !== undefined) boots.get(route.boot)?.follow(route);
      return [...boots].flatMap(([boot, session]) => (boot === route?.boot ? [] : session.sever()));
    });
  }
}
