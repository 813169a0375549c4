/** This machine's addresses, the ports that a broker opens on them, and the addresses that it tells other brokers. */
export { issuesItsOwn, refuseHalfTls } from './tls-settings.ts';
export { type Host, HostWatcher } from './host.ts';
export { bindOnce, type Bound, reachableAt } from './ports.ts';
export { type ClientPort, Listeners } from './listeners.ts';
export { MdnsPace } from './mdns-pace.ts';
export { attachmentsOf, type Listening, whereaboutsOf } from './whereabouts.ts';
