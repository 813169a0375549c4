/** What commands print, on a terminal or into a pipe: tables and sentences for people, and JSON for programs. */
export * from './format.ts';
export * from './terminal.ts';
