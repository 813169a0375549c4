/**
 * Turns the catalog's placements into this broker's roles (home, standby or donor), and shows them to recovery and
 * operators.
 */
export { type Holdings, Inspector, type Waiting } from './inspector.ts';
export { BrokerEntities } from './entities.ts';
export { SettledGc } from './settled-gc.ts';
export { handOver } from './hand-over.ts';
export { Roles } from './roles.ts';
