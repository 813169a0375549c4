/** Random changes go to the store and to a naive twin, with kills at any moment, also during recovery. */
import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { expect, test } from 'vitest';
import { comparePlacements, IdSet, type Message, NO_TTL } from '../../../broker/model/index.ts';
import type { Store } from '../../../broker/store/index.ts';
import { messageOf, Rig, read } from './rig.ts';

const KEYS = ['a', 'b', 'ü'];
const SOURCES = [0, 2 ** 53 - 1];

interface Entry {
  epoch: number;
  sequence: number;
  returns: number;
  message: Message;
}

interface TwinCopy {
  durable: boolean;
  record?: ReturnType<typeof placementOf>;
  held: Map<string, Entry>;
  /** True for an id whose settling must outlive a restart. */
  settled: Map<string, boolean>;
}

interface Twin {
  copies: Map<string, TwinCopy>;
  meta: Map<string, string>;
}

function placementOf(epoch: number, revision: number) {
  return { epoch, home: 'h', revision, holders: ['h', 's'] };
}

function namesOf(ids) {
  const names: string[] = [];
  ids.forEach((source, counter) => names.push(`${source}:${counter}`));
  return names;
}

function idOf(name: string) {
  return name.split(':').map(Number) as [number, number];
}

function snapshot({ copies, meta }: Twin): Twin {
  const each = Array.from(copies, ([key, copy]) => {
    return [key, { ...copy, held: new Map(copy.held), settled: new Map(copy.settled) }] as const;
  });
  return { copies: new Map(each), meta: new Map(meta) };
}

function afterRestart(twin: Twin): Twin {
  const { copies, meta } = snapshot(twin);
  for (const [key, copy] of copies) {
    if (!copy.durable) copies.delete(key);
    for (const [name, { message }] of copy.held) if (!message.persistent) copy.held.delete(name);
  }
  return { copies, meta };
}

/** The first difference. After a restart, settled transient ids may have been forgotten. */
function difference(store: Store, twin: Twin, restarted: boolean) {
  const meta = new Map(store.meta.entries('').map(([key, value]) => [key, value.toString()]));
  if (!isDeepStrictEqual(meta, twin.meta)) return 'meta';
  if (store.copies.size !== twin.copies.size) return 'copies';
  if (store.heldBytes !== Array.from(store.copies.values()).reduce((sum, { bytes }) => sum + bytes, 0))
    return 'bytes';
  for (const [key, expected] of twin.copies) {
    const copy = store.copies.get(key);
    if (copy?.durable !== expected.durable || !isDeepStrictEqual(copy.record, expected.record)) return key;
    if (namesOf(copy.settled).some((name) => !expected.settled.has(name))) return `${key} settled more`;
    for (const [name, isKept] of expected.settled)
      if ((isKept || !restarted) && !copy.settled.has(...idOf(name))) return `${key} unsettled ${name}`;
    if (copy.held.size !== expected.held.size) return `${key} held`;
    const persistent = copy.persistentIds();
    let bytes = 0;
    for (const [name, { message, ...stamp }] of expected.held) {
      const id = idOf(name);
      if (!copy.held.has(...id)) return `${key} lacks ${name}`;
      const { ageMs, ...found } = copy.stamped(...id);
      if (!isDeepStrictEqual(found, stamp) || ageMs < 0 || copy.nextSequence <= stamp.sequence) return name;
      if (copy.bodyBytes(...id) !== message.body.length) return name;
      if (copy.priority(...id) !== message.priority || copy.ttlMs(...id) !== message.ttlMs) return name;
      if (persistent.has(...id) !== (copy.durable && message.persistent)) return `${name} persistence`;
      bytes += message.size;
    }
    if (copy.bytes !== bytes) return `${key} bytes`;
  }
  return undefined;
}

export class Run {
  readonly rig;
  twin: Twin = { copies: new Map(), meta: new Map() };
  /** The states that a crash may leave: the last that is known to be synced, and all since. */
  history: Twin[] = [snapshot(this.twin)];
  syncedIndex = 0;
  made = 0;
  recent = messageOf('first');
  readonly wrongLoads: string[] = [];

  constructor(readonly seed: number) {
    const sizes = { segmentBytes: [200, 1500, 40_000][seed % 3], cacheBytes: [1, 6000, 6000, 1e6][seed % 4] };
    this.rig = new Rig(sizes, seed);
  }

  below(bound: number) {
    return this.rig.random.below(bound);
  }

  pick<Item>(items: readonly Item[]) {
    return items[this.below(items.length)] as Item;
  }

  someIds() {
    const ids = new IdSet();
    for (let left = 1 + this.below(2); left > 0; left--) {
      const start = this.below(70);
      ids.add(this.pick(SOURCES), start, start + 1 + this.below(6));
    }
    return ids;
  }

  add(copy, twin: TwinCopy) {
    if (this.below(3) > 0) {
      this.recent = messageOf(`<${this.made++}>`, {
        bytes: this.below(50) === 0 ? 20_000 : this.below(200),
        persistent: this.below(4) > 0,
        priority: this.pick([0, 0, 255]),
        ttlMs: this.pick([NO_TTL, NO_TTL, 0, 2 ** 40]),
      });
    }
    const name = `${this.pick(SOURCES)}:${this.below(70)}`;
    const stamp = { epoch: this.below(3), sequence: this.below(1000), returns: this.pick([0, 0, 0, 2]) };
    const old = twin.held.get(name);
    const isNew = old === undefined && !twin.settled.has(name);
    assert.equal(copy.add(...idOf(name), { ...stamp, ageMs: this.below(99) }, this.recent), isNew);
    if (isNew) {
      assert.equal(copy.peek(...idOf(name)), this.recent);
      twin.held.set(name, { ...stamp, message: this.recent });
    } else if (old !== undefined) {
      const lower = (stamp.epoch - old.epoch || stamp.sequence - old.sequence) < 0 ? stamp : old;
      twin.held.set(name, { ...old, ...lower, returns: Math.max(old.returns, stamp.returns) });
    }
  }

  settle(copy, twin: TwinCopy) {
    const ids = this.below(12) === 0 ? copy.held : this.someIds();
    for (const name of namesOf(ids)) {
      if (!twin.settled.has(name)) twin.settled.set(name, twin.held.get(name)?.message.persistent ?? true);
      twin.held.delete(name);
    }
    copy.settle(ids);
  }

  useHeld(copy, twin: TwinCopy) {
    if (twin.held.size === 0) return;
    const [name, entry] = this.pick(Array.from(twin.held));
    if (this.below(2) === 0) {
      const returns = this.below(5);
      copy.raiseReturns(...idOf(name), returns);
      twin.held.set(name, { ...entry, returns: Math.max(returns, entry.returns) });
      return;
    }
    copy.load(...idOf(name), () => {
      const isHeld = copy.held.has(...idOf(name));
      if (isHeld && !copy.peek(...idOf(name))?.body.equals(twin.held.get(name)?.message.body))
        this.wrongLoads.push(name);
    });
  }

  changeCopy(key: string) {
    const copy = this.rig.copy(key);
    const twin = this.twin.copies.get(key);
    const choice = this.below(100);
    if (twin === undefined) {
      const { durable } = this.rig.store.createCopy(key, this.below(5) > 0);
      this.twin.copies.set(key, { durable, held: new Map(), settled: new Map() });
    } else if (choice < 55) this.add(copy, twin);
    else if (choice < 67) this.settle(copy, twin);
    else if (choice < 82) this.useHeld(copy, twin);
    else if (choice < 91) {
      const ids = this.below(12) === 0 ? copy.held : this.someIds();
      for (const name of namesOf(ids)) twin.held.delete(name);
      copy.drop(ids);
    } else if (choice < 95) {
      const source = this.pick(SOURCES);
      copy.forgetSettled(source);
      for (const name of twin.settled.keys()) if (idOf(name)[0] === source) twin.settled.delete(name);
    } else if (choice < 99) {
      const placement = placementOf(this.below(9), this.below(3));
      copy.hold(placement);
      if (twin.record === undefined || comparePlacements(placement, twin.record) > 0) twin.record = placement;
    } else {
      copy.destroy();
      this.twin.copies.delete(key);
    }
  }

  change() {
    const key = this.pick(KEYS);
    const choice = this.below(20);
    if (choice === 0) {
      this.rig.store.meta.delete(key);
      this.twin.meta.delete(key);
    } else if (choice === 1) {
      this.twin.meta.set(key, 'é'.repeat(this.below(40)));
      this.rig.store.meta.put(key, Buffer.from(this.twin.meta.get(key) as string));
    } else this.changeCopy(key);
    const index = this.history.push(snapshot(this.twin)) - 1;
    if (this.below(8) > 0) return;
    this.rig.store.afterSync(() => {
      assert(index >= this.syncedIndex, 'afterSync called back out of order');
      this.syncedIndex = index;
    });
  }

  /** Lets some events happen, so that a kill can fall between any two. */
  async events(count: number) {
    let left = count;
    await this.rig.scheduler.until(() => left-- === 0, 3000);
  }

  async restart() {
    if (this.below(6) === 0) {
      await this.rig.close();
      this.syncedIndex = this.history.length - 1;
    }
    this.rig.process.kill();
    await this.startAfterKills();
    const { store } = this.rig;
    const candidates = this.history.slice(this.syncedIndex).map(afterRestart).reverse();
    const matching = candidates.filter((twin) => difference(store, twin, true) === undefined);
    const differences = matching.length > 0 ? [] : candidates.map((twin) => difference(store, twin, true));
    assert.deepEqual(differences, []);
    this.twin = matching[0] as Twin;
    for (const [key, copy] of this.twin.copies)
      copy.settled = new Map(namesOf(this.rig.copy(key).settled).map((name) => [name, true]));
    this.history = [snapshot(this.twin)];
    this.syncedIndex = 0;
  }

  async startAfterKills() {
    while (this.below(3) === 0) {
      void this.rig.launch();
      await this.events(this.below(40));
      this.rig.process.kill();
    }
    await this.rig.start();
  }

  async checkBodies() {
    for (const [key, twin] of this.twin.copies) {
      for (const [name, { message }] of twin.held) {
        const found = await this.rig.finish(read(this.rig.copy(key), ...idOf(name)));
        if (!found?.body.equals(message.body) || !found.properties.equals(message.properties))
          this.wrongLoads.push(name);
      }
    }
  }

  async play() {
    await this.startAfterKills();
    for (let round = 0; round < 60; round++) {
      for (let left = this.below(25); left > 0; left--) this.change();
      await this.events(this.below(this.pick([4, 30, 300])));
      if (this.below(5) > 0) continue;
      assert.equal(difference(this.rig.store, this.twin, false), undefined);
      if (this.below(4) === 0) await this.checkBodies();
      await this.restart();
    }
    await this.rig.rest();
    await this.checkBodies();
    await this.rig.rest();
  }
}

export function testTwin(seeds: number[]) {
  test.each(seeds)(
    'seed %i: the store matches its twin, and after a kill some state since the last sync',
    async (seed) => {
      const run = new Run(seed);
      await run.play();
      expect(run.wrongLoads).toEqual([]);
      expect(run.rig.errors).toEqual([]);
      const { counts } = run.rig.disk;
      const before = { ...counts };
      await run.rig.rest();
      expect(counts).toEqual(before);
    },
  );
}
