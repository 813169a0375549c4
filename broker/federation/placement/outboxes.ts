import { crc32 } from 'node:zlib';
import { type BrokerId, knowsSites, type Mesh } from '../../../topology/index.ts';
import type { SharedCatalog } from '../catalog/index.ts';
import { outboxName, type QueueDefinition, type QueueRecord, type QueueSettings } from '../definitions.ts';
import { isForwardable, needsOneCopy } from '../outbox.ts';
import type { Placer } from './placer.ts';

interface Parts {
  readonly mesh: Mesh;
  readonly catalog: SharedCatalog;
  readonly placer: Placer;
  readonly settingsOf: (definition: QueueDefinition) => QueueSettings;
}

/** Decides whether this broker's publishes for a queue go through an outbox, and finds or declares that outbox. */
export class Outboxes {
  constructor(private readonly parts: Parts) {}

  /** `isDedicated`: the queue has real-time subscribers, whose messages keep to their reserved lanes. */
  isWanted({ definition, placement: { home } }: QueueRecord, isDedicated: boolean): boolean {
    const { mesh, placer, settingsOf } = this.parts;
    // An exclusive queue never gets another home, so nothing else could confirm.
    if (definition.owner !== undefined && !mesh.reachable(home)) return knowsSites(mesh.member(home));
    if (!mesh.isFar(home) || isDedicated) return false;
    return (
      isForwardable(settingsOf(definition), placer.sites.near().length) && placer.sites.canForwardTo(home)
    );
  }

  /** This broker's outbox for a queue, if it has been declared. */
  find(queue: QueueRecord): QueueRecord | undefined {
    return this.parts.catalog.outboxes.get(queue.definition.vhost, this.nameFor(queue));
  }

  open(queue: QueueRecord): QueueRecord {
    const { mesh, catalog, settingsOf } = this.parts;
    const known = this.find(queue);
    if (known !== undefined) return known;
    const { vhost, durable } = queue.definition;
    const definition = { vhost, name: this.nameFor(queue), autoDelete: false, arguments: Buffer.alloc(0) };
    const { id: broker, boot } = mesh.self;
    return needsOneCopy(queue.definition, settingsOf(queue.definition))
      ? catalog.declareOutbox(
          { ...definition, durable: false, owner: { broker, boot, connection: 0 } },
          broker,
        )
      : catalog.declareOutbox({ ...definition, durable, owner: undefined }, this.homeFor(queue));
  }

  /**
   * A site shares one outbox for a queue. Where thin links divide a subnet, each broker has its own, since two parts
   * could declare a shared one at the same moment.
   */
  private nameFor({ key, definition, placement }: QueueRecord): string {
    const { mesh, catalog, settingsOf } = this.parts;
    if (needsOneCopy(definition, settingsOf(definition))) return outboxName('', key);
    const [own, shared] = [outboxName(mesh.self.id, key), outboxName(mesh.self.subnet, key)];
    const declarer = catalog.outboxes.get(definition.vhost, shared)?.declarer;
    const isOwn = catalog.outboxes.get(definition.vhost, own) !== undefined;
    const isDivided =
      declarer === undefined
        ? mesh.member(placement.home)?.subnet === mesh.self.subnet
        : mesh.isFar(declarer);
    return isOwn || isDivided ? own : shared;
  }

  /** Brokers that declare an outbox at the same moment choose the same home, so that there is nothing to merge. */
  private homeFor({ key }: QueueRecord): BrokerId {
    const { mesh, placer } = this.parts;
    const fit = placer.sites.near().filter((each) => placer.canHold(each.id) && knowsSites(each));
    return fit[crc32(key) % fit.length]?.id ?? mesh.self.id;
  }
}
