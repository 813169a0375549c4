/** A queue's proxy at a client's broker. It forwards publishes and calls to the home, and survives a change of home. */
export { QueueProxies } from './queue-proxies.ts';
export type { QueueProxy } from './queue-proxy.ts';
