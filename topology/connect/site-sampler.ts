import type { Runtime } from '../../runtime/index.ts';
import type { Member } from '../mesh.ts';
import { pauseAt } from './dialler.ts';
import { PACES } from './far-dials.ts';

/** Picks one unreachable broker of another site at a time to dial, ever more seldom, so that islands find each other. */
export class SiteSampler {
  current: Member | undefined;
  private sinceMs: number | undefined;
  private nextMs = 0;
  /** Those picked in this round. Each candidate has its turn before any has a second. */
  private readonly tried = new Set<string>();

  constructor(private readonly runtime: Runtime) {}

  /** `isPromising`: the current one has answered, and must be left to finish. */
  review(candidates: readonly Member[], isPromising: boolean): void {
    const nowMs = this.runtime.clock.now();
    this.current = candidates.find(({ id }) => id === this.current?.id);
    if (candidates.length === 0) {
      this.sinceMs = undefined;
      this.tried.clear();
    } else if (this.sinceMs === undefined) {
      this.sinceMs = nowMs;
      this.nextMs = nowMs + PACES.sample.shortestMs;
    } else if (nowMs >= this.nextMs && !isPromising) {
      if (candidates.every(({ id }) => this.tried.has(id))) this.tried.clear();
      const untried = candidates.filter(({ id }) => !this.tried.has(id));
      this.current = untried[this.runtime.random.below(untried.length)] as Member;
      this.tried.add(this.current.id);
      this.nextMs = nowMs + pauseAt(PACES.sample, nowMs - this.sinceMs);
    }
  }
}
