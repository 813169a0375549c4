export * from '../data-directory/secrets.ts';
