/**
 * An auto-delete exchange goes when one broker sees its last binding go. Another broker may have bound it at that very
 * moment, or beyond a cut. Its subscriber was told that the bind worked, so the exchange and that binding are restored.
 */
import { isDeepStrictEqual } from 'node:util';
import type { BrokerId, Mesh } from '../../../topology/index.ts';
import type { Catalog } from '../api.ts';
import type { AnyRecord, BindingDefinition, ExchangeRecord } from '../definitions.ts';
import type { CatalogBindings } from './bindings.ts';
import type { Entries } from './entries.ts';
import { Kind, keyOf } from './entry.ts';

interface Parts {
  readonly self: BrokerId;
  readonly mesh: Mesh;
  readonly catalog: Catalog & { deletionMarker(key: string): unknown };
  readonly entries: Entries;
  readonly bound: CatalogBindings;
}

function destinationOf(catalog: Catalog, binding: BindingDefinition): AnyRecord | undefined {
  const names = binding.destinationKind === 'queue' ? catalog.queues : catalog.exchanges;
  return names.get(binding.vhost, binding.destination);
}

/** Call this while the deleted exchange still has its bindings. Each binding is restored by its destination's home. */
export async function rebindIfAutoDeleted(
  parts: Parts,
  exchange: ExchangeRecord,
  nameKey: string,
): Promise<void> {
  const { self, catalog, entries, bound } = parts;
  const { definition } = exchange;
  const bindings = bound
    .from(nameKey)
    .map((each) => ({ ...each, end: destinationOf(catalog, each.definition), entry: entries.get(each.key) }))
    .filter(({ end }) => end?.placement.home === self);
  if (bindings.length === 0) return;
  // The unbind that led to the deletion, and the marker that says it was an auto-delete, may still be in transit.
  await Promise.resolve();
  await catalog.flush();
  const isStillBound = ({ key, entry }: (typeof bindings)[number]): boolean =>
    (entries.get(key)?.generation ?? 0) <= (entry?.generation ?? 0);
  const restorable = (): typeof bindings =>
    bindings.filter((each) => isStillBound(each) && destinationOf(catalog, each.definition) === each.end);
  // Unless a near broker is known to be the deleter, they may be waiting at a far link.
  const deleter = entries.get(keyOf(Kind.deletionMarker, exchange.key))?.writer;
  if (restorable().length > 0 && (deleter === undefined || parts.mesh.isFar(deleter)))
    await catalog.flushFar();
  if (catalog.deletionMarker(exchange.key) === undefined) return;
  for (const { definition: binding } of restorable()) {
    const source =
      catalog.exchanges.get(definition.vhost, definition.name) ?? catalog.declareExchange(definition);
    if (isDeepStrictEqual(source.definition, definition)) catalog.bind(binding);
  }
}
