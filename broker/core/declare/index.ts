/** A client's declares, binds and deletes: their checks, with RabbitMQ's error texts, and their changes to the catalog. */
export { AutoDelete } from './auto-delete.ts';
export { Bindings } from './bindings.ts';
export { Exchanges } from './exchanges.ts';
export { DEFAULT_LIMITS, type DeclareParts, type Limits } from './parts.ts';
export { type DeleteConditions, Queues, unlessDeleted } from './queues.ts';
