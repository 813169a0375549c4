import { argumentsOf, type Router, type Routing, type Rule } from '../../broker/core/index.ts';
import type { Question } from '../../broker/query/index.ts';
import { ContentReader } from './content-reader.ts';
import { engineFor, questionOf } from './content-topic.ts';

/** Bindings with the same arguments share one topic, which is evaluated once. It counts this broker's publishes. */
export interface Topic<Bound> {
  readonly question: Question;
  readonly bindings: Set<Bound>;
  matched: number;
  overBudget: number;
}

const OVER_BUDGET = 'its expression takes too many steps';

const keyOf = (binding: Rule): string => binding.arguments.toString('base64');

/** Routes for an `x-content` exchange, by evaluating each binding's XPath, JSONPath or selector on the message. */
export class ContentRouter<Bound extends Rule> implements Router<Bound> {
  readonly readsKey = false;
  /** How many bodies none of the bindings' languages could parse, and what was wrong with the last one. */
  unparsable = 0;
  problem: string | undefined = undefined;
  readonly topics = new Map<string, Topic<Bound>>();

  add(binding: Bound): void {
    const known = this.topics.get(keyOf(binding));
    if (known !== undefined) return void known.bindings.add(binding);
    const question = questionOf(argumentsOf(binding));
    if (question !== undefined)
      this.topics.set(keyOf(binding), { question, bindings: new Set([binding]), matched: 0, overBudget: 0 });
  }

  remove(binding: Bound): void {
    const topic = this.topics.get(keyOf(binding));
    topic?.bindings.delete(binding);
    if (topic?.bindings.size === 0) this.topics.delete(keyOf(binding));
  }

  route(_routingKey: string, routing: Routing<Bound>): void {
    const content = ContentReader.of(routing);
    const matched: Topic<Bound>[] = [];
    const overBudget: Topic<Bound>[] = [];
    let [tried, parsed] = [false, false];
    for (const topic of this.topics.values()) {
      const engine = engineFor(topic.question.language);
      if (engine instanceof Promise) return void (routing.waiting = engine);
      const verdict = content.ask(topic.question, engine);
      if (typeof verdict !== 'string') return void (routing.waiting = verdict);
      if (verdict === 'match') matched.push(topic);
      else if (verdict === 'over-budget') overBudget.push(topic);
      if (verdict === 'over-budget' || verdict === 'over-limit') {
        const cause = verdict === 'over-limit' ? (content.problem as string) : OVER_BUDGET;
        for (const binding of topic.bindings) routing.undecided(binding, cause);
      }
      if (topic.question.language === 'selector') continue;
      tried = true;
      parsed ||= verdict !== 'unparsable' && verdict !== 'over-limit';
    }
    for (const topic of matched) for (const binding of topic.bindings) routing.matched(binding);
    const problem = tried && !parsed ? content.problem : undefined;
    if (problem !== undefined) routing.isUnparsable = true;
    // A message may be routed several times, and is counted only once.
    routing.onEnd((isRouted) => {
      if (!isRouted) return;
      for (const topic of matched) topic.matched++;
      for (const topic of overBudget) topic.overBudget++;
      if (problem !== undefined) this.unparsable++;
      this.problem = problem ?? this.problem;
    });
  }
}
