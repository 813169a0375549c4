import type { Clock } from '../../runtime/index.ts';
import type { Pacer, Question, Reading, Verdict } from '../../broker/query/index.ts';
import type { Message } from '../../broker/model/index.ts';
import type { Engine } from './content-topic.ts';

/** What the content exchanges that one message passes have in common: its parsed body, and its share of the turn. */
export class ContentReader {
  private pacer: Pacer | undefined;
  private reading: Reading | undefined;
  private readonly counts: (() => void)[] = [];

  constructor(
    private readonly clock: Clock,
    private readonly message: () => Message,
  ) {}

  /** Why the body didn't parse. */
  get problem(): string | undefined {
    return this.reading?.problem;
  }

  /** A promise means that the message must be routed again when it resolves. */
  ask(question: Question, { part, language }: Engine): Verdict | Promise<void> {
    const pacer = (this.pacer ??= part.pacerFor(this.clock));
    const reading = this.reading ?? pacer.begin(this.message());
    if (!('judge' in reading)) return reading;
    this.reading = reading;
    return reading.known(question) ?? pacer.interrupt(reading) ?? reading.judge(question, language);
  }

  /** For counts, which would be wrong if each try made them. */
  whenRouted(count: () => void): void {
    this.counts.push(count);
  }

  end(isRouted: boolean): void {
    if (this.reading !== undefined) this.pacer?.end(this.reading);
    this.reading = undefined;
    if (this.counts.length === 0) return;
    for (const count of this.counts.splice(0)) if (isRouted) count();
  }
}
