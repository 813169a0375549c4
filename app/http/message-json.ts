export * from './json/messages.ts';
