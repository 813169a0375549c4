import type { BrokerId } from './mesh.ts';

/** Long enough to dial and greet a peer, and short enough for an island to get to work. */
const DOUBT_MS = 2000;

/** Whether this broker's view can be trusted: after a start or a stall, not until its peers have answered. */
export class Steadiness {
  private awaited: readonly BrokerId[] = [];
  private sinceMs = 0;

  constructor(private readonly hasAnswered: (id: BrokerId, sinceMs: number) => boolean) {}

  get steady(): boolean {
    return this.awaited.length === 0;
  }

  doubt(peers: Iterable<BrokerId>, nowMs: number): void {
    this.awaited = [...new Set([...this.awaited, ...peers])];
    this.sinceMs = nowMs;
  }

  /** Returns whether the doubt has just ended. */
  review(nowMs: number): boolean {
    if (this.steady) return false;
    const expired = nowMs - this.sinceMs >= DOUBT_MS;
    this.awaited = expired ? [] : this.awaited.filter((id) => !this.hasAnswered(id, this.sinceMs));
    return this.steady;
  }
}
