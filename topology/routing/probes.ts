import { type Clock, Requests } from '../../runtime/index.ts';
import type { BrokerId, Distance } from '../mesh.ts';
import type { Path } from '../framing.ts';
import type { Router } from './router.ts';
import { pathOf, type Route } from './routes.ts';
import { farSilenceMs } from '../timing.ts';
import type { PacketOf } from '../wire.ts';

const MAX_PENDING = 4096;

/** Longer than a link's silence, so that a probe which met a cut is sent again on the new route. */
function timeoutMs(route: Route): number {
  const { isFar, distance } = route;
  return 600 + 4 * distance.ms + (isFar ? farSilenceMs(distance.ms) : 0);
}

interface Probe {
  /** The route on which the probe was last sent. */
  route: Route;
  sentMs: number;
  readonly target: BrokerId | undefined;
}

/** Measures round trips along routes (`Topology.probe`), for this broker and on the request of others. */
export class Probes {
  private readonly pending: Requests<Distance, Probe>;

  constructor(
    private readonly clock: Clock,
    private readonly router: Router,
    private readonly routeTo: (id: BrokerId) => Route | undefined,
  ) {
    // Timers run before input is read, so a time-out waits for the end of its turn, in case the answer is there.
    this.pending = new Requests({ after: (delayMs, run) => clock.after(delayMs, () => clock.defer(run)) });
  }

  /** Calls back at once if there is nothing to wait for. */
  probe(target: BrokerId, via: BrokerId | undefined, done: (distance: Distance | undefined) => void): void {
    const helped = via !== undefined && this.routeTo(via)?.distance.hops !== 0;
    const route = this.routeTo(helped ? via : target);
    if (route === undefined || this.pending.size >= MAX_PENDING) return done(undefined);
    if (route.distance.hops === 0) return done(route.distance);
    // The helper's way to the target is at worst through this broker.
    const own = this.routeTo(target);
    const beyondMs = own?.isFar ? timeoutMs(own) : 4 * (own?.distance.ms ?? 0);
    const helperMs = helped ? timeoutMs(route) + beyondMs : 0;
    const probe = { route, sentMs: this.clock.now(), target: helped ? target : undefined };
    const id = this.pending.add(timeoutMs(route) + helperMs, done, probe);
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
    const probe = this.pending.detailOf(id);
    if (probe === undefined || probe.route.boot !== path[0]) return;
    if (probe.target === undefined)
      this.pending.reply(id, { hops: path.length - 1, ms: this.clock.now() - probe.sentMs });
    else this.pending.reply(id, distance && { hops: distance.hops, ms: distance.us / 1000 });
  }

  onRoutesChange(): void {
    for (const [id, probe] of this.pending.entries()) {
      const route = this.routeTo(probe.route.id);
      if (route?.boot !== probe.route.boot) this.pending.reply(id, undefined);
      else if (pathOf(route).join() !== pathOf(probe.route).join()) {
        probe.route = route;
        probe.sentMs = this.clock.now();
        this.router.send(pathOf(route), { type: 'probe', id, target: probe.target });
      }
    }
  }
}
