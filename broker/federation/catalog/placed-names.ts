import { Signal, schema } from '../../../runtime/index.ts';
import type { BrokerId } from '../../../topology/index.ts';
import type { Placement } from '../../model/index.ts';
import type { Change, Names } from '../api.ts';
import { type Placed, targetIn } from '../definitions.ts';
import { type Entry, Kind, partsOf } from './entry.ts';

export interface Named {
  readonly vhost: string;
  readonly name: string;
}

export interface PlacedEntry<Definition> extends Placed<Definition> {
  definition: Definition;
  placement: Placement;
  declarer: BrokerId;
  entry: Entry;
}

/** The key includes the tier, because a transient queue that a durable declare has overruled can't keep its copies. */
function recordKey(entry: Entry): string {
  return `${entry.key}${entry.generation}.${entry.tier}`;
}

/** The catalog key of the name that a record's key belongs to. */
export function nameKeyOf(key: string): string {
  return key.slice(0, key.lastIndexOf(']') + 1);
}

/** The vhost and name in a record's key. It also works for a record that has been deleted. */
export function nameOf(key: string): Named {
  const [vhost, name] = partsOf(nameKeyOf(key)) as [string, string];
  return { vhost, name };
}

/** For an outbox's key, the key of its queue. It also works for an outbox that has been deleted. */
export function targetOf(key: string): string | undefined {
  return key.startsWith(Kind.outbox) ? targetIn(nameOf(key).name) : undefined;
}

/** The end of a record's key, which tells the record apart from earlier and later ones of the same name. */
export function generationOf(key: string): string {
  return key.slice(nameKeyOf(key).length);
}

/** The generation within a record's key. */
export function generationIn(key: string): number {
  return Number.parseInt(generationOf(key), 10);
}

/** The live exchanges, or the live queues, decoded from their entries and indexed by name, key and home. */
export class PlacedNames<Definition extends Named> implements Names<Placed<Definition>> {
  readonly changed = new Signal<Change<Placed<Definition>>>();
  private readonly byVhost = new Map<string, Map<string, PlacedEntry<Definition>>>();
  private readonly byKey = new Map<string, PlacedEntry<Definition>>();
  private readonly byHome = new Map<BrokerId, Set<Placed<Definition>>>();

  constructor(readonly codec: schema.Codec<Definition>) {}

  get(vhost: string, name: string): PlacedEntry<Definition> | undefined {
    return this.byVhost.get(vhost)?.get(name);
  }

  find(key: string): PlacedEntry<Definition> | undefined {
    return this.byKey.get(key);
  }

  all(): Iterable<Placed<Definition>> {
    return this.byKey.values();
  }

  homedAt(broker: BrokerId): ReadonlySet<Placed<Definition>> {
    return this.byHome.get(broker) ?? new Set();
  }

  /** Removes the record of `before`, unless `after` is still the same generation. */
  retire(before: Entry | undefined, after: Entry | undefined): void {
    const record = before?.live ? this.byKey.get(recordKey(before)) : undefined;
    if (record === undefined || (after?.live && recordKey(after) === record.key)) return;
    const { vhost, name } = record.definition;
    this.byKey.delete(record.key);
    this.byHome.get(record.placement.home)?.delete(record);
    const names = this.byVhost.get(vhost);
    names?.delete(name);
    if (names?.size === 0) this.byVhost.delete(vhost);
    this.changed.emit({ item: record, present: false });
  }

  admit(entry: Entry | undefined): void {
    if (!entry?.live || entry.placement === undefined) return;
    const record = this.byKey.get(recordKey(entry)) ?? this.add(entry, entry.placement);
    if (!record.entry.value.equals(entry.value)) record.definition = schema.decode(this.codec, entry.value);
    this.byHome.get(record.placement.home)?.delete(record);
    record.entry = entry;
    record.declarer = entry.writer;
    record.placement = entry.placement;
    const { home } = entry.placement;
    this.byHome.set(home, (this.byHome.get(home) ?? new Set<Placed<Definition>>()).add(record));
    this.changed.emit({ item: record, present: true });
  }

  private add(entry: Entry, placement: Placement): PlacedEntry<Definition> {
    const definition = schema.decode(this.codec, entry.value);
    const record = { key: recordKey(entry), definition, placement, declarer: entry.writer, entry };
    const names = this.byVhost.get(definition.vhost) ?? new Map<string, PlacedEntry<Definition>>();
    this.byVhost.set(definition.vhost, names.set(definition.name, record));
    this.byKey.set(record.key, record);
    return record;
  }
}
