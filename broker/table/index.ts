export type { Field, Table } from './field.ts';
