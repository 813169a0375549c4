import type { Clock, Timer } from '../../runtime/index.ts';
import type { BrokerId, Distance } from '../mesh.ts';
import type { Path, Router } from './router.ts';
import { pathOf, type Route } from './routes.ts';
import type { PacketOf } from '../wire.ts';

const MAX_PENDING = 4096;

/** Longer than a link's silence, so that a probe which met a cut is sent again on the new route. */
function timeoutMs(route: Route): number {
  return 600 + 4 * route.distance.ms;
}

interface Pending {
  /** The route on which the probe was last sent. */
  route: Route;
  sentMs: number;
  readonly target: BrokerId | undefined;
  readonly timer: Timer;
  readonly done: (distance: Distance | undefined) => void;
}

/** Routed round trips, this broker's own and those that it makes for others. */
export class Probes {
  private readonly pending = new Map<number, Pending>();
  private nextId = 0;

  constructor(
    private readonly clock: Clock,
    private readonly router: Router,
    private readonly routeTo: (id: BrokerId) => Route | undefined,
  ) {}

  /** Calls back at once if there is nothing to wait for. */
  probe(target: BrokerId, via: BrokerId | undefined, done: Pending['done']): void {
    const helped = via !== undefined && this.routeTo(via)?.distance.hops !== 0;
    const route = this.routeTo(helped ? via : target);
    if (route === undefined || this.pending.size >= MAX_PENDING) return done(undefined);
    if (route.distance.hops === 0) return done(route.distance);
    const id = this.nextId++;
    // The helper's way to the target is at worst through this broker.
    const helperMs = helped ? timeoutMs(route) + 4 * (this.routeTo(target)?.distance.ms ?? 0) : 0;
    const timer = this.clock.after(timeoutMs(route) + helperMs, () =>
      this.clock.defer(() => this.finish(id, undefined)),
    );
    const probe = { route, sentMs: this.clock.now(), target: helped ? target : undefined, timer, done };
    this.pending.set(id, probe);
    this.router.send(pathOf(route), { type: 'probe', id, target: probe.target });
  }

  onProbe(path: Path, { id, target }: PacketOf<'probe'>): void {
    const answer = (found: Distance | undefined): void => {
      const distance = found && { hops: found.hops, us: Math.round(found.ms * 1000) };
      this.router.send(path.toReversed(), { type: 'answer', id, distance });
    };
    if (target === undefined) answer(undefined);
    else this.probe(target, undefined, answer);
  }

  onAnswer(path: Path, { id, distance }: PacketOf<'answer'>): void {
    const probe = this.pending.get(id);
    if (probe === undefined || probe.route.boot !== path[0]) return;
    if (probe.target === undefined)
      this.finish(id, { hops: path.length - 1, ms: this.clock.now() - probe.sentMs });
    else this.finish(id, distance && { hops: distance.hops, ms: distance.us / 1000 });
  }

  onRoutesChange(): void {
    for (const [id, probe] of Array.from(this.pending)) {
      const route = this.routeTo(probe.route.id);
      if (route?.boot !== probe.route.boot) this.finish(id, undefined);
      else if (pathOf(route).join() !== pathOf(probe.route).join()) {
        probe.route = route;
        probe.sentMs = this.clock.now();
        this.router.send(pathOf(route), { type: 'probe', id, target: probe.target });
      }
    }
  }

  private finish(id: number, distance: Distance | undefined): void {
    const probe = this.pending.get(id);
    this.pending.delete(id);
    probe?.timer.cancel();
    probe?.done(distance);
  }
}
