import type { BrokerId, Member, Mesh } from '../../../topology/index.ts';
import type { Placement } from '../../model/index.ts';
import type { SharedCatalog } from '../catalog/index.ts';
import { isMovable, type QueueDefinition, type QueueRecord, type QueueSettings } from '../definitions.ts';
import { isForwardable } from '../outbox.ts';
import type { TaskScheduler } from '../scheduler.ts';
import type { Placer } from './placer.ts';

interface Parts {
  readonly mesh: Mesh;
  readonly catalog: SharedCatalog;
  readonly placer: Placer;
  readonly scheduler: TaskScheduler;
  readonly settingsOf: (definition: QueueDefinition) => QueueSettings;
}

/** A queue's site must have been in reach for this long, so that a link which flaps doesn't move it to and fro. */
const RETURN_MS = 3000;

/**
 * Keeps each queue at the site that it belongs to. A home elsewhere is a stand-in, for consumers that were cut off or
 * for a site that was down, and gives way when the sites meet, whichever of them has more of the messages.
 */
export class Homing {
  /** For each stand-in here, when it is next looked at, and whether it may be given up then. */
  private readonly looks = new WeakMap<QueueRecord, { readonly atMs: number; readonly mayReturn: boolean }>();

  constructor(private readonly parts: Parts) {}

  /** `heldUnder` is the placement of this broker's copy. `isIdle` says whether no consumer has used the home lately. */
  review(record: QueueRecord, heldUnder: Placement | undefined, isIdle: () => boolean): void {
    const { mesh, catalog, placer } = this.parts;
    const self = mesh.self.id;
    if (!isMovable(record)) return;
    if (record.placement.home !== self) {
      if (heldUnder?.home === self) this.reclaim(record, heldUnder);
    } else if (!placer.sites.includes(record, self)) {
      if (mesh.steady) this.giveBack(record, isIdle);
    } else if (placer.sites.of(record) === undefined && mesh.isForgotten(record.declarer)) {
      if (mesh.members().some(({ id }) => mesh.isFar(id))) catalog.place(record, record.placement, true);
    }
  }

  /** Whether this broker's home is a stand-in, and that broker can take the queue back to its site. */
  shouldYieldTo(record: QueueRecord, id: BrokerId): boolean {
    const { mesh, placer } = this.parts;
    if (placer.sites.includes(record, mesh.self.id) || !placer.sites.includes(record, id)) return false;
    return placer.isUp(id) && mesh.member(id)?.room?.hasAlarm !== true && placer.hasRoomFor(record, id);
  }

  /** The last home outbids a stand-in as soon as it hears of it, so that its own clients never follow that one. */
  private reclaim(record: QueueRecord, { holders }: Placement): void {
    const { mesh, catalog, placer } = this.parts;
    const self = mesh.self.id;
    const { home, epoch } = record.placement;
    // A stand-in that is known only through a mobile broker keeps the queue, since it has the consumers.
    if (!mesh.reachable(home) || !mesh.isFar(home) || !placer.canHold(self)) return;
    if (!placer.sites.includes(record, self) || placer.sites.includes(record, home)) return;
    const near = holders.filter((id) => !mesh.isFar(id));
    catalog.place(record, { epoch: epoch + 1, home: self, revision: 0, holders: near });
  }

  private giveBack(record: QueueRecord, isIdle: () => boolean): void {
    const { mesh, catalog, placer, scheduler, settingsOf } = this.parts;
    const { sites } = placer;
    const rank = ({ id }: Member): number =>
      record.placement.holders.includes(id) ? 0 : id === record.declarer ? 1 : 2;
    const site = sites.of(record);
    const there = mesh.members().filter(({ id, subnet }) => subnet === site && id !== mesh.self.id);
    there.sort((a, b) => rank(a) - rank(b));
    const taker = there.find(({ id }) => this.shouldYieldTo(record, id));
    // What an unused stand-in holds belongs in an outbox, where a mobile broker finds it.
    const mayBeFerried =
      sites.hasFerry() &&
      there.every(({ id }) => mesh.isFar(id) && !mesh.reachable(id) && sites.canForwardTo(id)) &&
      isForwardable(settingsOf(record.definition), sites.near().length);
    const to = taker ?? (mayBeFerried ? there[0] : undefined);
    const look = this.looks.get(record);
    if (to === undefined) return void this.looks.delete(record);
    if (look !== undefined && scheduler.now() < look.atMs) return;
    this.looks.delete(record);
    if (look?.mayReturn && taker !== undefined) return placer.move(record, to.id);
    if (look !== undefined && taker === undefined && isIdle())
      return catalog.place(record, {
        epoch: record.placement.epoch + 1,
        home: to.id,
        revision: 0,
        holders: [to.id],
      });
    this.looks.set(record, { atMs: scheduler.now() + RETURN_MS - 1, mayReturn: taker !== undefined });
    scheduler.after(RETURN_MS, () => placer.wantsRepair.emit(record.key));
  }
}
