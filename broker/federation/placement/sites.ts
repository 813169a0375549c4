/** Which site a queue belongs to, and whether it is there. A site is a subnet, and a thin link divides one further. */
import { areAtOneSite, type BrokerId, knowsSites, type Member, type Mesh } from '../../../topology/index.ts';
import { type AnyRecord, isQueue, type QueueDefinition, type QueueSettings } from '../definitions.ts';

export class Sites {
  constructor(
    private readonly mesh: Mesh,
    private readonly settingsOf: (definition: QueueDefinition) => QueueSettings,
  ) {}

  /** The members that aren't far from this broker, reachable or not. */
  near(): Member[] {
    return this.mesh.members().filter(({ id }) => !this.mesh.isFar(id));
  }

  /** The members at the same site as this one. */
  around(id: BrokerId): Member[] {
    const { mesh } = this;
    return mesh.members().filter((each) => areAtOneSite(mesh, each.id, id));
  }

  /** The site that the queue's argument or policy names, if any. */
  named(record: AnyRecord): string | undefined {
    return isQueue(record) ? this.settingsOf(record.definition).site : undefined;
  }

  /** Undefined once its declarer has been forgotten, until its home adopts it. */
  of(record: AnyRecord): string | undefined {
    return this.named(record) ?? this.mesh.member(record.declarer)?.subnet;
  }

  /** Whether a broker is where the queue belongs. Within a subnet, that is on the declarer's side of any thin link. */
  includes(record: AnyRecord, id: BrokerId): boolean {
    const { mesh } = this;
    const site = this.of(record);
    if (site === undefined) return true;
    if (mesh.member(id)?.subnet !== site) return false;
    if (site !== mesh.self.subnet || this.named(record) !== undefined) return true;
    if (!mesh.isFar(record.declarer) && !mesh.isFar(id)) return true;
    // The route from the declarer looks the same on both sides of the link, so they agree on who keeps the queue.
    return mesh.route(record.declarer, id)?.every(({ isFar }) => !isFar) ?? !mesh.isFar(record.declarer);
  }

  /** Whether this broker's side, and all of the site of that home, have been upgraded to know outboxes. */
  canForwardTo(home: BrokerId): boolean {
    const { mesh } = this;
    const subnet = mesh.member(home)?.subnet;
    return mesh
      .members()
      .every((each) => knowsSites(each) || (each.subnet !== subnet && mesh.isFar(each.id)));
  }

  /** Whether a mobile broker may come by and take messages to a site that is out of reach. */
  hasFerry(): boolean {
    return this.mesh.members().some(({ mobile }) => mobile);
  }
}
