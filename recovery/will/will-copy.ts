import { type BrokerId, type Distance, type Lane, type Mesh, Service } from '../../topology/index.ts';
import { encodeMessage, type Message, type WillHead } from '../messages.ts';
import type { WillEntry, Will } from './will.ts';

const ENTITIES_PER_FRAME = 500;

/** Applies to `sent` its differences from `current`, and returns them. */
function catchUp<Value>(
  sent: Map<string, Value>,
  current: ReadonlyMap<string, Value>,
): { changed: [string, Value][]; gone: string[] } | undefined {
  const changed: [string, Value][] = [];
  const gone: string[] = [];
  for (const [key, value] of current) {
    if (sent.get(key) === value) continue;
    sent.set(key, value);
    changed.push([key, value]);
  }
  for (const key of sent.keys()) {
    if (current.has(key)) continue;
    sent.delete(key);
    gone.push(key);
  }
  return changed.length + gone.length === 0 ? undefined : { changed, gone };
}

/** Broker ids are long and most entities share theirs, so each combination is sent once. */
function grouped(entities: readonly [string, WillEntry][]): (WillEntry & { keys: string[] })[] {
  const groups = new Map<string, WillEntry & { keys: string[] }>();
  for (const [key, { holders, clientBrokers }] of entities) {
    const name = `${holders.join()} ${clientBrokers.join()}`;
    const group = groups.get(name) ?? { holders, clientBrokers, keys: [] };
    groups.set(name, group);
    group.keys.push(key);
  }
  return [...groups.values()];
}

/** The author's end of one watcher's copy of the will. It sends the changes, as fast as the lane allows. */
export class WillCopy {
  /** Whether the watcher has said that it keeps the will. */
  kept = false;
  closed = false;
  private readonly lane: Lane;
  private full = false;
  private head: WillHead | undefined;
  private readonly distances = new Map<BrokerId, Distance>();
  private readonly entities = new Map<string, WillEntry>();

  /** The differences in `entities` that wait for room on the lane. */
  private unsent: ReturnType<typeof catchUp<WillEntry>>;

  /** Changes in a will are found by object identity. `notify` is called when `kept` or `closed` changes. */
  constructor(
    mesh: Mesh,
    watcher: BrokerId,
    private will: Will,
    notify: () => void,
  ) {
    // The lane is `live`, not `control`, so that a long will doesn't hold up proposals on a slow link.
    this.lane = mesh.open(watcher, Service.recovery, 'live', {
      onFrame: () => {
        this.kept = true;
        notify();
      },
      onDrain: () => {
        this.full = false;
        this.update(this.will);
      },
      onClose: () => {
        this.closed = true;
        notify();
      },
    });
    this.update(will);
  }

  update(will: Will): void {
    this.will = will;
    while (!this.full) {
      const message = this.nextChange(will);
      if (message === undefined) return;
      this.full = !this.lane.send(encodeMessage(message));
    }
  }

  revoke(): void {
    this.lane.send(encodeMessage({ type: 'willRevoked' }));
    this.close();
  }

  /** Stops the updates. Unlike after `revoke`, the watcher keeps the will. */
  close(): void {
    this.lane.close();
  }

  private nextChange(will: Will): Message | undefined {
    if (this.head !== will.head) {
      this.head = will.head;
      return { type: 'willHead', head: will.head };
    }
    const distances = catchUp(this.distances, will.distances);
    if (distances !== undefined) {
      const changed = distances.changed.map(([to, { hops, ms }]) => ({ to, hops, ms }));
      return { type: 'willDistances', changed, gone: distances.gone };
    }
    this.unsent ??= catchUp(this.entities, will.entities);
    if (this.unsent === undefined) return undefined;
    const { changed, gone } = this.unsent;
    if (Math.max(changed.length, gone.length) <= ENTITIES_PER_FRAME) this.unsent = undefined;
    const next = <Item>(items: Item[]): Item[] => items.splice(0, ENTITIES_PER_FRAME);
    return { type: 'willEntities', changed: grouped(next(changed)), gone: next(gone) };
  }
}
