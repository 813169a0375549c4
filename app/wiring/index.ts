/** Starts a broker in this process: opens its data and its ports, and constructs its parts in order. */
export { type Broker, startBroker } from './broker.ts';
