export { type Flow, type FlowHandler, IGNORE } from './flow.ts';
export { type ConsumerOptions, type Op, type OpOf, type Request, TAKING } from './ops.ts';
export { type Apart, Flows, tagOf } from './flows.ts';
