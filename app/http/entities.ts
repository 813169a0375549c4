export * from './api/entities.ts';
export type { ExchangeRow, QueueRow } from './rows/index.ts';
