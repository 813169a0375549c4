export * from '../network/host.ts';
