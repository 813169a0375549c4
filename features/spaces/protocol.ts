export type { Result } from './model/index.ts';
