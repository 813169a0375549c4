import type { Runtime } from '../runtime/index.ts';
import { type BrokerId, nameOf, type Topology } from '../topology/index.ts';
import { type Evidence, rounded } from './record.ts';
import type { NewLink } from './relink.ts';
import { dialMs } from './timing.ts';
import type { Will } from './will/index.ts';

const WITNESSES = 2;

export interface CheckParts {
  readonly runtime: Runtime;
  readonly topology: Topology;
  /** Whether this broker lost a link of its own to that one when it became unreachable. */
  sawFail(id: BrokerId): boolean;
  /** Asks for every outage to be advanced at the end of this turn. */
  wake(): void;
}

/**
 * Confirms that an unreachable broker, the suspect, has failed, by probing it from here and from witnesses. It also
 * dials brokers that may only have lost their route: the suspect, if no reachable broker had a link to it, and those of
 * its neighbours that vanished with it.
 */
export class FailureCheck {
  readonly probes: Evidence['probes'][number][] = [];
  /** Until then the dials may still succeed. */
  readonly dialsEndAtMs: number;
  private readonly probing: Set<BrokerId>;
  private readonly dialled: readonly BrokerId[];
  private answered = false;

  constructor(
    private readonly parts: CheckParts,
    suspect: BrokerId,
    will: Will | undefined,
  ) {
    const { topology, runtime } = parts;
    const links = will?.head.links ?? [];
    const unseen = (id: BrokerId): boolean => !topology.reachable(id) && !parts.sawFail(id);
    const hidden = will !== undefined && unseen(suspect) && !links.some((id) => topology.reachable(id));
    this.dialled = [...(hidden ? [suspect] : []), ...links.filter(unseen)];
    const formerMs = (id: BrokerId): number => will?.distances.get(id)?.ms ?? 0;
    const farthestMs = formerMs(topology.self.id) + Math.max(0, ...this.dialled.map(formerMs));
    this.dialsEndAtMs = runtime.clock.now() + dialMs(farthestMs);
    for (const id of this.dialled) topology.link(id);

    this.probing = new Set([topology.self.id, ...this.witnesses(links)]);
    for (const prober of this.probing) void this.probe(suspect, prober);
  }

  /** Returns undefined while probes or dials are still under way. */
  finding(): 'alive' | 'failed' | undefined {
    const { topology, runtime } = this.parts;
    if (this.answered) return 'alive';
    // A witness that has failed too is not waited for.
    if ([...this.probing].some((id) => topology.reachable(id))) return undefined;
    const dialling = this.dialled.some((id) => !topology.reachable(id));
    return dialling && runtime.clock.now() < this.dialsEndAtMs ? undefined : 'failed';
  }

  /** The dials that succeeded. */
  linksMade(): NewLink[] {
    const { topology } = this.parts;
    const neighbours = topology.neighbours();
    return this.dialled.filter((id) => neighbours.includes(id)).map((to) => ({ from: topology.self.id, to }));
  }

  /** Chooses the witnesses: the suspect's nearest neighbours, or else this broker's. */
  private witnesses(links: readonly BrokerId[]): BrokerId[] {
    const { topology } = this.parts;
    const others = links.filter((id) => id !== topology.self.id && topology.reachable(id));
    const ms = (id: BrokerId): number => topology.distance(id)?.ms ?? 0;
    const nearest = (others.length > 0 ? others : topology.neighbours())
      .filter((id) => !topology.isFar(id))
      .sort((a, b) => ms(a) - ms(b));
    // A second witness across a slow link would make every recovery as slow as that link.
    const limitMs = 20 + 2 * ms(nearest[0] ?? topology.self.id);
    return nearest.slice(0, WITNESSES).filter((id) => ms(id) <= limitMs);
  }

  private async probe(suspect: BrokerId, prober: BrokerId): Promise<void> {
    const { topology, runtime } = this.parts;
    const startMs = runtime.clock.now();
    const distance = await topology.probe(suspect, prober);
    this.probing.delete(prober);
    if (distance !== undefined) this.answered = true;
    this.probes.push({
      from: nameOf(topology, prober),
      failed_after_ms: rounded(runtime.clock.now() - startMs),
    });
    this.parts.wake();
  }
}
