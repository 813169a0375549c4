export * from './api/nodes.ts';
