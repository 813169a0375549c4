import type { Routing, Rule } from '../../broker/core/index.ts';
import type { QueryPacer, Question, Reading, Verdict } from '../../broker/query/index.ts';
import type { Engine } from './content-topic.ts';

const readers = new WeakMap<Routing<Rule>, ContentReader>();

/** Answers questions about the message that is being routed. Its body is parsed once for all the exchanges it passes. */
export class ContentReader {
  private reading: Reading | undefined;
  private pacer: QueryPacer | undefined;

  private constructor(private readonly routing: Routing<Rule>) {}

  static of(routing: Routing<Rule>): ContentReader {
    if (!readers.has(routing)) readers.set(routing, new ContentReader(routing));
    return readers.get(routing) as ContentReader;
  }

  /** Why the body didn't parse. */
  get problem(): string | undefined {
    return this.reading?.problem;
  }

  /** A promise means that this turn's time for queries is used up. Route the message again when it resolves. */
  ask(question: Question, { part, language }: Engine): Verdict | Promise<void> {
    const pacer = (this.pacer ??= part.pacerFor(this.routing.clock));
    const reading = this.reading ?? pacer.begin(this.routing.message);
    if (!('judge' in reading)) return reading;
    if (this.reading === undefined) this.keep(reading);
    return reading.known(question) ?? pacer.interrupt(reading) ?? reading.judge(question, language);
  }

  private keep(reading: Reading): void {
    this.reading = reading;
    this.routing.onEnd(() => {
      this.reading = undefined;
      this.pacer?.end(reading);
    });
  }
}
