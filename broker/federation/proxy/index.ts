export { QueueProxies } from './queue-proxies.ts';
export type { QueueProxy } from './queue-proxy.ts';
