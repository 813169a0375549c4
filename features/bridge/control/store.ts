/** Stores the definitions of bridges in the catalog, which replicates them to every broker. */
import type { Catalog } from '../../../broker/index.ts';
import type { BridgeDefinition } from './definition.ts';
import type { End } from './spec.ts';

/**
 * Sections of the catalog, whose names are a stored format. A definition that oigy 0.1 would misread goes into the
 * second, which that version ignores. While such a broker is the bridge's home, its messages wait.
 */
const BASIC = 'bridges';
const EXTENDED = 'bridges-2';
export const SECTIONS = [EXTENDED, BASIC];
export const OFFSETS = 'bridge-offsets';
/** The fields of an end that oigy 0.1 knows. */
const BASIC_FIELDS = ['url', 'protocol', 'ca', 'queue', 'exchange', 'routing_key', 'address'];

export const keyOf = (vhost: string, name: string): string => JSON.stringify([vhost, name]);

const parse = (stored: Buffer): BridgeDefinition => JSON.parse(stored.toString()) as BridgeDefinition;

const isBasic = (end: End): boolean =>
  !Array.isArray(end.url) &&
  end.exchange !== '' &&
  Object.keys(end).every((name) => BASIC_FIELDS.includes(name));

export function definitionAt(catalog: Catalog, key: string): BridgeDefinition | undefined {
  const stored = catalog.value(BASIC, key) ?? catalog.value(EXTENDED, key);
  return stored && parse(stored);
}

export function bridgesIn(catalog: Catalog): BridgeDefinition[] {
  return Array.from(new Map(SECTIONS.flatMap((section) => catalog.values(section))).values(), parse);
}

export function storeDefinition(catalog: Catalog, bridge: BridgeDefinition): void {
  const key = keyOf(bridge.vhost, bridge.name);
  const own = isBasic(bridge.source) && isBasic(bridge.target) ? BASIC : EXTENDED;
  for (const section of SECTIONS)
    catalog.setValue(section, key, section === own ? Buffer.from(JSON.stringify(bridge)) : undefined);
}

export function removeDefinition(catalog: Catalog, key: string): void {
  for (const section of [...SECTIONS, OFFSETS]) catalog.setValue(section, key, undefined);
}
