export * from './api/overview.ts';
