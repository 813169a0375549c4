/**
 * Subscriptions with a contract, at the subscriber's broker. `Qos` admits them and is the feature's running part. The
 * links' schedulers are in topology/, and the packing of reservations after a failure is in recovery/.
 */
export { DeadlineQueue } from './deadline-queue.ts';
export type { SubscriptionListing } from './listing.ts';
export { AdmissionRefusal, Qos } from './qos.ts';
