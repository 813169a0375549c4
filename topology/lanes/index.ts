/** Lanes: reliable, ordered streams of frames between two brokers, which survive a change of route. */
export { PeerSessions } from './sessions.ts';
