export * from './server/sessions.ts';
