export * from '../resources/spool-file.ts';
