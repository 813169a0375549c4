/**
 * Reservations across the federation. A subscriber's broker books its path with a two-phase commit, and every broker
 * keeps a table of all reservations, by which it schedules its links and disk.
 */
export type { Entry, Figures } from './messages.ts';
export { type TableEntry, ReservationTable } from './reservation-table.ts';
export { Announcer } from './announcer.ts';
export { ReservedDemands } from './demands.ts';
export { Enforcer, type EnforcerParts } from './enforcer.ts';
export { Reservation, type ReservationHost } from './reservation.ts';
