/** Flows carry the ops of one queue between its proxies, home, standbys and donors, within a broker or over a lane. */
export { type Flow, type FlowHandler, IGNORE } from './flow.ts';
export { type ConsumerOptions, type Op, type OpOf, type Request, TAKING } from './ops.ts';
export { type DedicatedLanes, Flows, tagOf } from './flows.ts';
