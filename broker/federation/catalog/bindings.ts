import { Signal, schema } from '../../../runtime/index.ts';
import type { Change } from '../api.ts';
import { type BindingDefinition, bindingDefinition } from '../definitions.ts';
import type { Entries } from './entries.ts';
import { type Entry, Kind, keyOf, Tier } from './entry.ts';

/** A stored binding names the generations of its two ends. A built-in exchange has no generation. */
export const bindingCodec = schema.struct({
  definition: bindingDefinition,
  source: schema.optional(schema.uint),
  destination: schema.optional(schema.uint),
});

interface End {
  readonly key: string;
  readonly generation: number | undefined;
}

interface Binding {
  readonly key: string;
  readonly definition: BindingDefinition;
  readonly ends: readonly End[];
  /** Whether both ends are in the catalog. Gossip can bring a binding before its ends. */
  active: boolean;
}

function endKeys({ vhost, source, destination, destinationKind }: BindingDefinition): [string, string] {
  return [keyOf(Kind.exchange, vhost, source), keyOf(Kind[destinationKind], vhost, destination)];
}

function decodeBinding(entry: Entry): Binding {
  const { definition, source, destination } = schema.decode(bindingCodec, entry.value);
  const [sourceKey, destinationKey] = endKeys(definition);
  const ends = [
    { key: sourceKey, generation: source },
    { key: destinationKey, generation: destination },
  ];
  return { key: entry.key, definition, ends, active: false };
}

/**
 * The catalog's bindings, decoded and indexed by their ends. A binding names the generations of its ends, so deleting
 * either end ends the binding without a tombstone of its own.
 */
export class CatalogBindings {
  readonly changed = new Signal<Change<BindingDefinition>>();
  private readonly byKey = new Map<string, Binding>();
  private readonly byEnd = new Map<string, Set<Binding>>();

  constructor(private readonly entries: Entries) {}

  *active(): Iterable<BindingDefinition> {
    for (const binding of this.byKey.values()) if (binding.active) yield binding.definition;
  }

  /** The active bindings of the exchange with this catalog key. */
  from(endKey: string): Pick<Binding, 'key' | 'definition'>[] {
    return Array.from(this.byEnd.get(endKey) ?? []).filter(
      ({ ends, active }) => active && ends[0]?.key === endKey,
    );
  }

  /** The key, tier and value of the entry for this binding, between the present generations of its ends. */
  describe(definition: BindingDefinition): { key: string; tier: number; value: Buffer } {
    const ends = endKeys(definition).map((key) => {
      const entry = this.entries.get(key);
      return entry?.live ? entry : undefined;
    });
    const [source, destination] = ends.map((end) => end?.generation);
    const key = keyOf(
      Kind.binding,
      definition.vhost,
      definition.source,
      source ?? '',
      Kind[definition.destinationKind],
      definition.destination,
      destination ?? '',
      definition.routingKey,
      definition.arguments.toString('base64'),
    );
    const tier = Math.min(...ends.map((end) => end?.tier ?? Tier.durable));
    return { key, tier, value: schema.encode(bindingCodec, { definition, source, destination }) };
  }

  isObsolete(entry: Entry): boolean {
    return entry.live && decodeBinding(entry).ends.some((end) => this.isPast(end));
  }

  apply(key: string, entry: Entry | undefined): void {
    const known = this.byKey.get(key);
    if (entry?.live && known === undefined) this.add(decodeBinding(entry));
    else if (!entry?.live && known !== undefined) this.remove(known);
  }

  /** Removes the bindings to earlier generations of an exchange or queue. Call it before that one's record ends. */
  prune(endKey: string): void {
    const removed = this.entries.get(endKey) === undefined;
    for (const binding of this.byEnd.get(endKey) ?? []) {
      if (binding.ends.some((end) => this.isPast(end))) this.entries.remove(binding.key);
      else if (removed) this.setActive(binding, this.hasEnds(binding));
    }
  }

  /** Activates the bindings that were waiting for this exchange or queue to arrive. */
  activate(endKey: string): void {
    for (const binding of this.byEnd.get(endKey) ?? []) {
      if (!binding.active) this.setActive(binding, this.hasEnds(binding));
    }
  }

  private add(binding: Binding): void {
    this.byKey.set(binding.key, binding);
    for (const { key } of binding.ends)
      this.byEnd.set(key, (this.byEnd.get(key) ?? new Set<Binding>()).add(binding));
    this.setActive(binding, this.hasEnds(binding));
  }

  private remove(binding: Binding): void {
    this.byKey.delete(binding.key);
    for (const { key } of binding.ends) {
      this.byEnd.get(key)?.delete(binding);
      if (this.byEnd.get(key)?.size === 0) this.byEnd.delete(key);
    }
    this.setActive(binding, false);
  }

  private setActive(binding: Binding, active: boolean): void {
    if (binding.active === active) return;
    binding.active = active;
    this.changed.emit({ item: binding.definition, present: active });
  }

  private isPast({ key, generation }: End): boolean {
    return generation !== undefined && (this.entries.get(key)?.generation ?? 0) > generation;
  }

  private hasEnds(binding: Binding): boolean {
    return binding.ends.every(({ key, generation }) => {
      const entry = this.entries.get(key);
      return generation === undefined || (entry?.live === true && entry.generation === generation);
    });
  }
}
