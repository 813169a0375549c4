/** The arithmetic of admission: what a contract needs of each link and broker, what those have, and whether it fits. */
export { type Load, objectionTo, shortfallOf } from './feasibility.ts';
export {
  type Footprint,
  footprintCodec,
  NO_FOOTPRINT,
  planPath,
  type PathPlan,
  windowBytesOf,
} from './footprint.ts';
export { BROKER_RESOURCES, capacityOf, reservableRate } from './supply.ts';
