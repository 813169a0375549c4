/** How soon and how often other sites are dialled. Each SYN may cross a link that is thin or costs money. */
import type { DialPace, FarDial } from './dialler.ts';

export const PACES = {
  /** The address that is expected to end a cut. It slows down after a quarter of an hour. */
  brisk: { shortestMs: 3000, growth: 1 / 300, longestMs: 15_000 },
  /** A mobile broker without any link, whose dials cost nothing. */
  roaming: { shortestMs: 2000, growth: 0, longestMs: 2000 },
  /** The other addresses of a site, in case its gateway has died. */
  alternative: { shortestMs: 3000, growth: 1 / 4, longestMs: 60_000 },
  /** A broker that leaves the dialling to another. */
  standby: { shortestMs: 15_000, growth: 1 / 8, longestMs: 120_000 },
  /** A better way to a site that is reached. */
  cheaper: { shortestMs: 5000, growth: 1 / 4, longestMs: 60_000 },
  /** An address that nothing waits for. */
  idle: { shortestMs: 5000, growth: 1 / 4, longestMs: 600_000 },
  /** A broker that is reached over thin links, in case it is near. */
  nearby: { shortestMs: 5000, growth: 1, longestMs: 6 * 3_600_000 },
  /** A site that isn't a neighbour, in search of another way. */
  sample: { shortestMs: 15_000, growth: 1 / 8, longestMs: 300_000 },
} satisfies Record<string, DialPace>;

/** What the round trip to a site is taken to be until a link has shown it. */
export const UNKNOWN_RTT_MS = 1000;
/** An answer that takes longer has come over a thin link. */
const NEARBY_PATIENCE_MS = 150;

/** The time that a broker is given to make a link once the network is back: a pause between dials, and its handshakes. */
export function turnMs(rttMs: number): number {
  return 6000 + 16 * rttMs;
}

export function farDial(site: string, pace: DialPace, rttMs = UNKNOWN_RTT_MS): FarDial {
  // Before the answer, a host name or a proxy may each take a round trip.
  return { site, pace, patienceMs: 2500 + 4 * rttMs };
}

/** A dial that is of use only if it needn't cross a thin link. If it does, it costs one SYN and its answer. */
export function nearbyDial(site: string, pace: DialPace): FarDial {
  return { site, pace, patienceMs: NEARBY_PATIENCE_MS };
}
