export * from '../resources/memory.ts';
