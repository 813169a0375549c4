/**
 * Finds the queues that a message goes to. `RoutingTables` keeps the catalog's bindings as a graph, a `Router` indexes
 * the bindings of one exchange, and a `Walk` takes one message through the graph.
 */
export { blindKeysOf, withBlindKeys, withoutBlindKeys } from './blind-copies.ts';
export { type CarbonCopies, carbonCopies } from './carbon-copies.ts';
export { exchangeTypesWith } from './exchange-types.ts';
export { NegativeCache } from './negative-cache.ts';
export { type ExchangeType, type Router, Routing, type Rule } from './router.ts';
export { type ExchangeNode, type Graph, RoutingTables, type SideQueue } from './tables.ts';
export { Walk } from './walk.ts';
