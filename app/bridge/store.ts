import type { Catalog } from '../../broker/index.ts';
import type { Definition } from './definition.ts';

/** Sections of the catalog's values. The names are a stored format. */
export const BRIDGES = 'bridges';
export const FEDERATION = 'federation';

export const keyOf = (vhost: string, name: string): string => JSON.stringify([vhost, name]);

export function definitionAt(catalog: Catalog, key: string): Definition | undefined {
  const stored = catalog.value(BRIDGES, key);
  return stored && (JSON.parse(stored.toString()) as Definition);
}

export function definitionsIn(catalog: Catalog): Definition[] {
  return catalog.values(BRIDGES).map(([, stored]) => JSON.parse(stored.toString()) as Definition);
}
