/** What a space's home and its clients' brokers share: tuples, templates, limits, and the protocol between them. */
export * from './limits.ts';
export * from './protocol.ts';
export * from './template.ts';
export * from './tuple.ts';
