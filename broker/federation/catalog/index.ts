/**
 * The catalog: a convergent map (a CRDT) of exchanges, queues, bindings and values, which gossip keeps on every broker.
 */
export { generationOf, nameOf, targetOf } from './placed-names.ts';
export { type SettledMarker, SharedCatalog } from './catalog.ts';
export type { Stranding } from './strandings.ts';
