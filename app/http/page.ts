export * from './server/page.ts';
