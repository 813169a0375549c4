/** Link-state routing: shortest routes from the flooded records, source-routed packets, and probes along routes. */
export { Router } from './router.ts';
export { findRoutes, hopsOf, pathOf, type Route } from './routes.ts';
export { findOwnRoutes } from './own-routes.ts';
export { Probes } from './probes.ts';
