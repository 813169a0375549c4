export * from './server/request.ts';
