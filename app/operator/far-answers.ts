/** The last answers of far brokers, which are shown in place of asking them at every request. */
import type { QueueRecord } from '../../broker/index.ts';
import type { Clock } from '../../runtime/index.ts';
import type { BrokerId, Mesh } from '../../topology/index.ts';
import type { Aged, Freshness } from '../http/rows/index.ts';
import type { Ask, FarQuestions, Question } from '../inquiries/index.ts';
import type { QueueFigures } from './local.ts';

/** A question in the background is for no more queues than this, and a fresh one for ten times as many. */
const WATCHED_KEYS = 100;
const FRESH_KEYS = 1000;

export interface FarParts {
  readonly clock: Clock;
  readonly mesh: Mesh;
  readonly questions: FarQuestions;
}

interface Kept<Value> {
  readonly value: Value;
  readonly atMs: number;
}

/** An answer that came during the request is as current as a near broker's. */
const ageOf = ({ atMs }: Kept<unknown>, startMs: number): number => Math.max(0, Math.round(startMs - atMs));

async function renew({ questions }: FarParts, all: readonly Question[], freshness: Freshness): Promise<void> {
  if (freshness.isFresh) await questions.askNow(all);
  else questions.askLater(all);
}

/** One topic's answers, by broker. */
export class BrokerAnswers<Answer> {
  private readonly kept = new Map<BrokerId, Kept<Answer>>();

  constructor(
    private readonly parts: FarParts,
    private readonly topic: string,
    private readonly ask: Ask<void, Answer>,
  ) {}

  /** Asks the near brokers, and adds the far ones' last answers. If asked to, it first tries to renew those. */
  async gather(
    brokers: readonly BrokerId[],
    freshness: Freshness,
  ): Promise<Map<BrokerId, Aged & { readonly answer: Answer }>> {
    const { mesh, clock } = this.parts;
    const startMs = clock.now();
    for (const id of this.kept.keys()) if (mesh.member(id) === undefined) this.kept.delete(id);
    const far = brokers.filter((id) => mesh.isFar(id) && mesh.reachable(id));
    const near = brokers.filter((id) => !mesh.isFar(id));
    const [answers] = await Promise.all([
      Promise.all(near.map((id) => this.ask(id))),
      renew(
        this.parts,
        far.map((id) => this.questionTo(id)),
        freshness,
      ),
    ]);
    const gathered = new Map<BrokerId, Aged & { readonly answer: Answer }>();
    for (const [at, answer] of answers.entries())
      if (answer !== undefined) gathered.set(near[at] as BrokerId, { answer, figures_age_ms: 0 });
    for (const id of far) {
      const kept = this.kept.get(id);
      freshness.staleness.note(kept && ageOf(kept, startMs));
      if (kept !== undefined) gathered.set(id, { answer: kept.value, figures_age_ms: ageOf(kept, startMs) });
    }
    return gathered;
  }

  private questionTo(broker: BrokerId): Question {
    return {
      broker,
      name: this.topic,
      answeredMs: this.kept.get(broker)?.atMs ?? -Infinity,
      ask: async (cost) => {
        const value = await this.ask(broker, undefined, cost);
        if (value !== undefined) this.kept.set(broker, { value, atMs: this.parts.clock.now() });
      },
    };
  }
}

/** The counts of queues whose homes are far. */
export class FarFigures {
  private readonly kept = new WeakMap<QueueRecord, Kept<QueueFigures>>();

  constructor(
    private readonly parts: FarParts,
    private readonly ask: Ask<readonly string[], (QueueFigures | null)[]>,
  ) {}

  /** The last figures of those of the queues whose homes are in reach. If asked to, it first tries to renew them. */
  async gather(
    queues: readonly QueueRecord[],
    freshness: Freshness,
  ): Promise<[QueueRecord, QueueFigures & Aged][]> {
    const startMs = this.parts.clock.now();
    const reached = queues.filter(({ placement }) => this.parts.mesh.reachable(placement.home));
    // A question is compressed as a whole, so it names the queues of one vhost only.
    const groups = new Map<string, QueueRecord[]>();
    for (const record of reached) {
      const key = `${record.placement.home} ${record.definition.vhost}`;
      groups.set(key, groups.get(key) ?? []);
      groups.get(key)?.push(record);
    }
    await renew(
      this.parts,
      [...groups.values()].flatMap((group) => this.questionsAbout(group, freshness.isFresh)),
      freshness,
    );
    return reached.flatMap((record) => {
      const kept = this.kept.get(record);
      freshness.staleness.note(kept && ageOf(kept, startMs));
      return kept === undefined ? [] : [[record, { ...kept.value, figures_age_ms: ageOf(kept, startMs) }]];
    });
  }

  /** Fresh questions cover all the queues. One in the background covers those whose figures are the oldest. */
  private questionsAbout(group: readonly QueueRecord[], isFresh: boolean): Question[] {
    const answeredMs = (record: QueueRecord): number => this.kept.get(record)?.atMs ?? -Infinity;
    const sorted = group.toSorted((a, b) => Math.sign(answeredMs(a) - answeredMs(b)) || 0);
    const [size, end] = isFresh ? [FRESH_KEYS, sorted.length] : [WATCHED_KEYS, 1];
    return Array.from({ length: Math.ceil(end / size) }, (_, index) => {
      const records = sorted.slice(index * size, (index + 1) * size);
      const [oldest] = records as [QueueRecord];
      const broker = oldest.placement.home;
      return {
        broker,
        name: `figures ${oldest.definition.vhost}`,
        answeredMs: answeredMs(oldest),
        ask: async (cost) => {
          const answers = await this.ask(
            broker,
            records.map(({ key }) => key),
            cost,
          );
          const atMs = this.parts.clock.now();
          for (const [at, record] of records.entries()) {
            const value = answers?.[at];
            if (value) this.kept.set(record, { value, atMs });
          }
        },
      };
    });
  }
}
