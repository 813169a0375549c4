export * from './json/tables.ts';
