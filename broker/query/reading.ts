import type { Message } from '../model/index.ts';
import { isBadBody, isBadExpression, type Language, type Question, type Test } from './languages.ts';
import { WorkBudget, OverBudget, OverLimit } from './limits.ts';

/** With `over-budget` and `over-limit`, it isn't known whether the message matches. */
export type Verdict = 'match' | 'miss' | 'over-budget' | 'over-limit' | 'unparsable';

/** The steps that are charged for starting an evaluation and, below, for compiling each character of an expression. */
const STEPS_PER_TEST = 8;
const COMPILE_STEPS = 200;

const tests = new WeakMap<Question, Test>();

function testOf(question: Question, language: Language): Test {
  try {
    return language.compile(question);
  } catch (error) {
    // A binding that was made during a partition, where the exchange had another type, was never checked.
    if (isBadExpression(error)) return () => false;
    throw error;
  }
}

/** The state of matching one message: its body, parsed once for each language, and the verdicts reached so far. */
export class Reading {
  /** The steps taken since this was last set to 0. */
  spent = 0;
  /** Why the body didn't parse. */
  problem = '';
  /** The limit that the body is over, which says more than another language's failure to parse it. */
  private limit: OverLimit | undefined;
  private readonly subjects = new Map<Language, unknown>();
  private readonly verdicts = new Map<Question, Verdict>();

  constructor(private readonly message: Message) {}

  /** Whether this is the reading of a message. Bytes are compared, since a retry may come with a new object. */
  isOf({ format, persistent, priority, properties, body }: Message): boolean {
    const own = this.message;
    const isAlike = own.format === format && own.persistent === persistent && own.priority === priority;
    return isAlike && own.properties.equals(properties) && own.body.equals(body);
  }

  known(question: Question): Verdict | undefined {
    return this.verdicts.get(question);
  }

  judge(question: Question, language: Language): Verdict {
    const verdict = this.evaluate(question, language);
    this.verdicts.set(question, verdict);
    return verdict;
  }

  /** Frees the parsed body. The verdicts stay. */
  shed(): void {
    this.subjects.clear();
  }

  private evaluate(question: Question, language: Language): Verdict {
    this.spent += STEPS_PER_TEST;
    if (!this.subjects.has(language)) this.subjects.set(language, this.read(question, language));
    const subject = this.subjects.get(language);
    if (subject === undefined) return 'unparsable';
    if (subject instanceof OverLimit) return 'over-limit';
    let test = tests.get(question);
    if (test === undefined) {
      this.spent += COMPILE_STEPS * question.expression.length;
      tests.set(question, (test = testOf(question, language)));
    }
    const budget = new WorkBudget(this.message.size);
    try {
      return test(subject, budget) ? 'match' : 'miss';
    } catch (error) {
      if (error instanceof OverBudget) return 'over-budget';
      throw error;
    } finally {
      this.spent += budget.spent;
    }
  }

  private read(question: Question, language: Language): unknown {
    const readsBody = question.language !== 'selector';
    this.spent += readsBody ? this.message.size : this.message.properties.length;
    try {
      return language.read(this.message);
    } catch (error) {
      if (!isBadBody(error)) throw error;
      if (error instanceof OverLimit) this.limit = error;
      if (readsBody) this.problem = (this.limit ?? error).message;
      return error instanceof OverLimit ? error : undefined;
    }
  }
}
