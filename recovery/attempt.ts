import { type BrokerId, nameOf, type Suspicion } from '../topology/index.ts';
import { type CheckParts, FailureCheck } from './failure-check.ts';
import type { RecoveryHistory } from './history.ts';
import { type Demands, type Plan, planMoves } from './plan/index.ts';
import type { Claimed, Entities } from './entities.ts';
import type { Verdict } from './messages.ts';
import { type Mechanism, MOST_LISTED_MOVES, type ProposalSummary, rounded } from './record.ts';
import { type NewLink, planLinks } from './relink.ts';
import { DistanceSurvey, type SurveyParts } from './distance-survey.ts';
import { candidatesFor, isResident, residentsOf } from './site.ts';
import { answerMs } from './timing.ts';
import { chainOf, type Will } from './will/index.ts';

const MOST_LISTED_CANDIDATES = 8;

export interface AttemptParts extends CheckParts, Omit<SurveyParts, 'topology'> {
  readonly entities: Entities;
  readonly demands?: Demands | undefined;
  readonly history: RecoveryHistory;
  /** Has this broker also recover an arbitrator that is gone. */
  adopt(id: BrokerId): void;
}

/** What an attempt is to do. */
export interface Task {
  readonly failed: BrokerId;
  readonly mechanism: Mechanism;
  readonly will: Will | undefined;
  readonly suspicion: Suspicion | undefined;
  readonly noticedAtMs: number;
  /** Whether the failed broker's neighbours are still to be linked anew. */
  readonly relink: boolean;
  /** The entities to move, as things stand now. */
  entities(): Claimed[];
}

/** `done`: carried out, or nothing to do. `yielded`: left to another. `failed`: worth another try soon. */
export type Ending = 'done' | 'yielded' | 'failed';

interface FullPlan extends Plan {
  readonly links: readonly NewLink[];
}

interface Ruling {
  readonly arbitrator: BrokerId;
  readonly proposals: readonly ProposalSummary[];
}

type Phase =
  | { readonly name: 'checking' }
  | { readonly name: 'proposing'; readonly arbitrator: BrokerId; readonly round: number; verdict?: Verdict }
  | { readonly name: 'executing'; readonly plan: FullPlan; readonly ruling: Ruling };

/**
 * One try at recovering a failed broker: check that it has failed, plan, propose the plan to the arbitrator (a landmark
 * skips that), carry it out and record it. This is a state machine that its `Outage` drives by `advance`.
 */
export class Attempt {
  readonly survey: DistanceSurvey;
  private readonly check: FailureCheck;
  private phase: Phase = { name: 'checking' };
  private phaseEndsAtMs = 0;
  private planned: { readonly basis: string; readonly plan: Plan } | undefined;
  private lapStartMs: number;
  private readonly spentMs = { wait: 0, check: 0, planning: 0, arbitration: 0, execution: 0 };

  constructor(
    private readonly parts: AttemptParts,
    private readonly task: Task,
  ) {
    this.lapStartMs = task.noticedAtMs;
    this.lap('wait');
    this.check = new FailureCheck(parts, task.failed, task.will);
    this.survey = new DistanceSurvey(parts, task.failed, task.entities());
  }

  /** The times at which `advance` must be called even if no event comes. Probes have their own time-outs. */
  get deadlinesMs(): number[] {
    return this.phase.name === 'checking'
      ? [this.survey.endsAtMs, this.check.dialsEndAtMs]
      : [this.phaseEndsAtMs];
  }

  get isExecuting(): boolean {
    return this.phase.name === 'executing';
  }

  hear(from: BrokerId, verdict: Verdict): void {
    const { phase } = this;
    if (phase.name === 'proposing' && phase.arbitrator === from && phase.round === verdict.round)
      phase.verdict = verdict;
  }

  /** Returns undefined while the attempt goes on. */
  advance(): Ending | undefined {
    const { phase } = this;
    if (phase.name === 'checking') return this.awaitEvidence();
    if (phase.name === 'proposing') return this.awaitVerdict(phase.arbitrator, phase.verdict);
    return this.awaitPlacements(phase.plan, phase.ruling);
  }

  private get nowMs(): number {
    return this.parts.runtime.clock.now();
  }

  private awaitEvidence(): Ending | undefined {
    const finding = this.check.finding();
    if (finding === 'alive') {
      this.parts.topology.link(this.task.failed);
      return 'failed';
    }
    if (finding === undefined || !this.survey.done) return undefined;
    this.lap('check');
    const plan = this.plan();
    if (plan === undefined) return 'done';
    if (this.task.mechanism !== 'landmark') return this.propose(plan);
    return this.execute(plan, { arbitrator: this.parts.topology.self.id, proposals: [this.summarize(plan)] });
  }

  /** Undefined if there is nothing to do. The moves are planned again only if candidates or loads have changed. */
  private plan(): FullPlan | undefined {
    const { topology, entities, demands, wills } = this.parts;
    const { failed, will, relink } = this.task;
    const candidates = candidatesFor(topology, failed).map((id) => ({ id, load: entities.load(id) }));
    const basis = JSON.stringify([candidates, entities.load(failed)]);
    const betweenMs = (a: BrokerId, b: BrokerId): number => this.survey.betweenMs(a, b);
    if (this.planned?.basis !== basis)
      this.planned = { basis, plan: planMoves(this.task.entities(), candidates, betweenMs, demands) };
    const { plan } = this.planned;
    const linksOf = (id: BrokerId): readonly BrokerId[] | undefined => wills.get(id)?.head.links;
    const links = relink && will ? [...this.check.linksMade(), ...planLinks(will, topology, linksOf)] : [];
    this.lap('planning');
    return plan.moves.length + links.length === 0 ? undefined : { ...plan, links };
  }

  private propose(plan: FullPlan): undefined {
    const { topology, messenger, runtime } = this.parts;
    const { failed, will } = this.task;
    const chain = chainOf(failed, residentsOf(topology), will).filter((id) => isResident(topology, id));
    const arbitrator = chain.find((id) => topology.reachable(id)) ?? topology.self.id;
    const skipped = chain.slice(0, Math.max(0, chain.indexOf(arbitrator)));
    if (this.task.mechanism === 'proposer') for (const id of skipped) this.parts.adopt(id);
    const round = runtime.random.below(2 ** 32);
    const watchers = will?.head.watchers ?? [];
    const summary = this.summarize(plan);
    const proposal = { failed, round, skipped, watchers, sample: plan.moves.at(-1), summary };
    messenger.send(arbitrator, { type: 'proposal', proposal });
    this.phase = { name: 'proposing', arbitrator, round };
    const slowestMs = Math.max(...[arbitrator, ...watchers].map((id) => topology.distance(id)?.ms ?? 0));
    this.phaseEndsAtMs = this.nowMs + answerMs(slowestMs);
    return undefined;
  }

  private awaitVerdict(arbitrator: BrokerId, verdict: Verdict | undefined): Ending | undefined {
    const { topology } = this.parts;
    if (verdict === undefined && topology.reachable(arbitrator))
      return this.nowMs < this.phaseEndsAtMs ? undefined : 'failed';
    if (verdict !== undefined && verdict.outcome !== 'accepted') {
      for (const id of verdict.alive) if (!topology.reachable(id)) topology.link(id);
      return verdict.outcome === 'invalid' || verdict.alive.length > 0 ? 'failed' : 'yielded';
    }
    this.lap('arbitration');
    // Plan again, since a candidate may have failed or an entity moved in the meantime.
    const plan = this.plan();
    if (plan === undefined) return 'done';
    return verdict ? this.execute(plan, { arbitrator, proposals: verdict.proposals }) : this.propose(plan);
  }

  private execute(plan: FullPlan, ruling: Ruling): Ending | undefined {
    const { entities, messenger } = this.parts;
    if (plan.moves.length > 0) entities.rehome(plan.moves);
    for (const { from, to } of plan.links) messenger.send(from, { type: 'link', to });
    this.phase = { name: 'executing', plan, ruling };
    this.phaseEndsAtMs = this.nowMs + answerMs(0);
    return this.awaitPlacements(plan, ruling);
  }

  private awaitPlacements(plan: FullPlan, ruling: Ruling): Ending | undefined {
    if (this.parts.entities.isMoving) return undefined;
    const moves = plan.moves.filter(({ key, to }) => this.parts.entities.find(key)?.home === to);
    if (moves.length === 0 && plan.moves.length > 0)
      return this.nowMs < this.phaseEndsAtMs ? undefined : 'failed';
    this.lap('execution');
    this.record({ ...plan, moves }, ruling);
    return 'done';
  }

  private summarize({ moves, candidates }: Plan): ProposalSummary {
    const { topology } = this.parts;
    return {
      proposer: topology.self.name,
      score: rounded(moves.reduce((sum, move) => sum + move.score, 0) / Math.max(1, moves.length)),
      move_count: moves.length,
      candidates: candidates
        .toSorted((a, b) => b.moves - a.moves || b.score - a.score)
        .slice(0, MOST_LISTED_CANDIDATES)
        .map(({ id, score, moves }) => ({
          broker: nameOf(topology, id),
          score: rounded(score),
          move_count: moves,
        })),
    };
  }

  private record({ moves, links }: FullPlan, { arbitrator, proposals }: Ruling): void {
    const { topology, runtime, history, entities } = this.parts;
    const { failed, mechanism, suspicion } = this.task;
    const name = (id: BrokerId): string => nameOf(topology, id);
    const phases = { detection: rounded(suspicion?.silentMs ?? 0), ...this.spentMs };
    runtime.log.info({ failed: name(failed), mechanism, moves: moves.length }, 'recovered a broker');
    history.publish({
      id: runtime.random.bytes(8).toString('hex'),
      failed: name(failed),
      mechanism,
      evidence: {
        noticed_by: topology.self.name,
        cause: suspicion?.cause ?? 'unreachable',
        probes: [...this.check.probes],
      },
      proposals,
      arbitrator: name(arbitrator),
      winner: topology.self.name,
      move_count: moves.length,
      moves: moves.slice(0, MOST_LISTED_MOVES).map((move) => ({
        entity: entities.find(move.key)?.label ?? move.key,
        to: name(move.to),
        has_data: move.hasData,
      })),
      links: links.map(({ from, to }) => ({ from: name(from), to: name(to) })),
      phases_ms: phases,
      total_ms: rounded(Object.values(phases).reduce((sum, ms) => sum + ms)),
    });
  }

  /** Adds the time since the last call to a phase, for the record. */
  private lap(phase: keyof Attempt['spentMs']): void {
    const { nowMs } = this;
    this.spentMs[phase] = rounded(this.spentMs[phase] + nowMs - this.lapStartMs);
    this.lapStartMs = nowMs;
  }
}
