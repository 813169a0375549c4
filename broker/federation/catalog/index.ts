export { generationOf } from './placed-names.ts';
export { type SettledMarker, SharedCatalog } from './catalog.ts';
export type { Stranding } from './strandings.ts';
