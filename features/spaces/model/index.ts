/** What the tuples, templates and limits of a space are, and what a client's broker says to the space's home. */
export * from './limits.ts';
export * from './protocol.ts';
export * from './template.ts';
export * from './tuple.ts';
