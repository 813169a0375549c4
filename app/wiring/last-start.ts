export * from '../data-directory/last-start.ts';
