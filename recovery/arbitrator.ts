import type { BrokerId } from '../topology/index.ts';
import type { Proposal, Verdict } from './messages.ts';
import { answerMs, collectingMs } from './timing.ts';

/** What the arbitrator needs to know from the broker that it runs on. */
interface ArbitratorView {
  steady(): boolean;
  /** Undefined while the broker is unreachable. */
  roundTripMs(id: BrokerId): number | undefined;
  /** Whether the entity has had a change of home since that epoch. */
  hasMoved(key: string, epoch: number): boolean;
}

export interface Answer {
  readonly to: BrokerId;
  readonly verdict: Verdict;
}

interface Session {
  readonly proposals: Map<BrokerId, Proposal>;
  readonly endsAtMs: number;
}

interface Decision {
  readonly winner: BrokerId;
  readonly sample: Proposal['sample'];
  /** Until then, other proposals for this failure are declined. */
  readonly standsUntilMs: number;
}

/** Orders proposals: first those made with the will, which names the entities' client brokers; then by moves; then by score. */
function byMerit([idA, a]: [BrokerId, Proposal], [idB, b]: [BrokerId, Proposal]): number {
  return (
    Math.sign(b.watchers.length) - Math.sign(a.watchers.length) ||
    b.summary.move_count - a.summary.move_count ||
    b.summary.score - a.summary.score ||
    (idA < idB ? -1 : 1)
  );
}

/** Picks one of the proposers' plans for each failure. It does no I/O: it returns the verdicts for its caller to send. */
export class Arbitrator {
  private readonly sessions = new Map<BrokerId, Session>();
  private readonly decisions = new Map<BrokerId, Decision>();

  constructor(private readonly view: ArbitratorView) {}

  /** When `review` is due at the latest. */
  get deadlineMs(): number | undefined {
    if (this.sessions.size === 0) return undefined;
    return Math.min(...Array.from(this.sessions.values(), (session) => session.endsAtMs));
  }

  receive(from: BrokerId, proposal: Proposal, nowMs: number): Answer[] {
    const refusal = this.objection(proposal) ?? this.precedent(from, proposal, nowMs);
    if (refusal !== undefined) return [this.answer(from, proposal, refusal)];
    const slowestMs = Math.max(0, ...proposal.watchers.map((id) => this.view.roundTripMs(id) ?? 0));
    const session = this.sessions.get(proposal.failed) ?? {
      proposals: new Map(),
      // After a first decision there is no wait, since often only one proposer sees the entities that are left over.
      endsAtMs: nowMs + (this.decisions.has(proposal.failed) ? 0 : collectingMs(slowestMs)),
    };
    this.sessions.set(proposal.failed, session);
    session.proposals.set(from, proposal);
    return this.review(nowMs);
  }

  /** Decides each failure for which every reachable proposer has been heard, or the time is up. */
  review(nowMs: number): Answer[] {
    const answers: Answer[] = [];
    for (const [failed, { proposals, endsAtMs }] of this.sessions) {
      const awaited = [...proposals.values()].some(({ watchers }) =>
        watchers.some((id) => !proposals.has(id) && this.isAlive(id)),
      );
      if (awaited && nowMs < endsAtMs) continue;
      this.sessions.delete(failed);
      answers.push(...this.decide(failed, proposals, nowMs));
    }
    return answers;
  }

  /** Called when the broker is back or has been forgotten, so that a later failure is decided afresh. */
  forget(failed: BrokerId): void {
    this.decisions.delete(failed);
  }

  private decide(failed: BrokerId, proposals: Map<BrokerId, Proposal>, nowMs: number): Answer[] {
    const ranked = [...proposals].sort(byMerit);
    const standing = ranked.filter(([id, proposal]) => this.isAlive(id) && !this.objection(proposal));
    const [winner, best] = standing[0] ?? [];
    if (winner !== undefined) {
      const standsUntilMs = nowMs + answerMs(this.view.roundTripMs(winner) ?? 0);
      this.decisions.set(failed, { winner, sample: best?.sample, standsUntilMs });
    }
    const summaries = standing.map(([, proposal]) => proposal.summary);
    return ranked.map(([id, proposal]) => {
      const outcome = id === winner ? 'accepted' : (this.objection(proposal) ?? 'declined');
      return this.answer(id, proposal, outcome, summaries);
    });
  }

  private objection({ failed, skipped, sample }: Proposal): 'expired' | 'invalid' | undefined {
    if (this.isAlive(failed) || (sample && this.view.hasMoved(sample.key, sample.epoch))) return 'expired';
    // An unsteady broker can't tell whether it is the first live one of the chain.
    return !this.view.steady() || skipped.some((id) => this.isAlive(id)) ? 'invalid' : undefined;
  }

  /** Declines a late proposal while an earlier winner is at work, so that only one plan is carried out. */
  private precedent(from: BrokerId, proposal: Proposal, nowMs: number): 'declined' | undefined {
    const decision = this.decisions.get(proposal.failed);
    if (decision === undefined || decision.winner === from || !this.isAlive(decision.winner))
      return undefined;
    if (proposal.sample === undefined) return 'declined';
    const { sample, standsUntilMs } = decision;
    const atWork = sample !== undefined && !this.view.hasMoved(sample.key, sample.epoch);
    return atWork && nowMs < standsUntilMs ? 'declined' : undefined;
  }

  private answer(
    to: BrokerId,
    { failed, round, skipped }: Proposal,
    outcome: Verdict['outcome'],
    proposals: Verdict['proposals'] = [],
  ): Answer {
    const alive = [failed, ...skipped].filter((id) => this.isAlive(id));
    return { to, verdict: { failed, round, outcome, alive, proposals } };
  }

  private isAlive(id: BrokerId): boolean {
    return this.view.roundTripMs(id) !== undefined;
  }
}
