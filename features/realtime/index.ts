/**
 * Real-time subscriptions: their contracts, admission over the whole path, and the deadline at the subscriber's
 * socket. The links' schedulers are in topology/, and the packing after a failure in recovery/. See docs/features/realtime.md.
 */
export { type Contract, ContractError, contractOf, QOS_ARGUMENTS, readQosArguments } from './contract.ts';
export { Lineup } from './deadline-queue.ts';
export type { SubscriptionListing } from './listing.ts';
export { AdmissionRefusal, Qos } from './qos.ts';
