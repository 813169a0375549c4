export * from '../data-directory/ownership.ts';
