export * from './api/overview.ts';
export type { Overview } from './rows/index.ts';
