export * from './api/nodes.ts';
export type { NodeRow } from './rows/index.ts';
