import { Signal } from '../../runtime/index.ts';

const SPREAD_MS = 1;

/** A replicated map of placements for one broker. Changes reach the brokers that its topology reaches. */
export class TestEntities {
  changed = new Signal();
  /** Keys that a client here waits for. */
  wanted = new Set();
  /** Set to lose this many calls of `rehome`. */
  rehomesToLose = 0;
  #due = false;

  constructor(broker, world, placements) {
    this.broker = broker;
    this.world = world;
    this.placements = placements;
    broker.topology.found.on((id) => this.#tell(id, [...placements.values()]));
    broker.topology.lost.on(() => this.wanted.size > 0 && this.#announce());
  }

  homedAt(id) {
    return [...this.placements.values()].filter(({ home }) => home === id).map(({ key }) => this.find(key));
  }

  find(key) {
    const entity = this.placements.get(key);
    return entity?.home === this.broker.id ? entity : entity && { ...entity, clientBrokers: [] };
  }

  load(id) {
    let count = 0;
    for (const { home } of this.placements.values()) if (home === id) count++;
    return count;
  }

  needed() {
    return [...this.wanted]
      .map((key) => this.find(key))
      .filter(({ home }) => !this.broker.topology.reachable(home));
  }

  rehome(moves) {
    if (this.rehomesToLose-- > 0) return;
    const valid = moves.filter(({ key, epoch }) => this.placements.get(key)?.epoch === epoch);
    this.put(
      valid.map(({ key, epoch, to }) => {
        const old = this.placements.get(key);
        return { ...old, epoch: epoch + 1, home: to, holders: [...new Set([to, ...old.holders])] };
      }),
    );
  }

  want(key) {
    this.wanted.add(key);
    this.#announce();
  }

  put(entities) {
    this.merge(entities);
    for (const { id } of this.broker.topology.members()) this.#tell(id, entities);
  }

  merge(entities) {
    for (const entity of entities) {
      const old = this.placements.get(entity.key);
      if (old && (old.epoch > entity.epoch || (old.epoch === entity.epoch && old.home >= entity.home)))
        continue;
      this.placements.set(entity.key, entity);
      this.#announce();
    }
  }

  #tell(id, entities) {
    const distance = this.broker.topology.distance(id);
    if (distance === undefined || id === this.broker.id || entities.length === 0) return;
    const other = this.world.brokers.get(id);
    other.process.after(SPREAD_MS + distance.ms / 2, () => other.entities.merge(entities));
  }

  #announce() {
    if (this.#due) return;
    this.#due = true;
    this.broker.process.defer(() => {
      this.#due = false;
      this.changed.emit();
    });
  }
}
