/** A doubt ends after this time anyway. It is enough to dial a peer, and lets an isolated broker get to work. */
const DOUBT_MS = 2000;

/** Whether something that was in doubt has been confirmed since that time. */
type Check = (sinceMs: number) => boolean;

/**
 * Tracks whether this broker's view of the others can be trusted (`Mesh.steady`). After a start or a stall, each peer
 * is in doubt until it has answered, since it may look dead only through this broker's own fault.
 */
export class LocalHealth {
  private readonly checks = new Map<string, Check>();
  private sinceMs = 0;

  get steady(): boolean {
    return this.checks.size === 0;
  }

  doubt(subject: string, nowMs: number, check: Check): void {
    this.checks.set(subject, check);
    this.sinceMs = nowMs;
  }

  /** Returns whether the last doubt has just ended. */
  review(nowMs: number): boolean {
    if (this.steady) return false;
    for (const [subject, check] of this.checks) {
      if (nowMs - this.sinceMs >= DOUBT_MS || check(this.sinceMs)) this.checks.delete(subject);
    }
    return this.steady;
  }
}
