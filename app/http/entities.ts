export * from './api/entities.ts';
