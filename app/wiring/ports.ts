export * from '../network/ports.ts';
