/** Puts XPath, JSONPath and selectors behind one interface, and loads each of them on first use. */
import { DecodeError } from '../../runtime/index.ts';
import { Code, Sections } from '../codec/amqp10/index.ts';
import { type Message, MessageFormat } from '../model/index.ts';
import { openingOf } from './encoding.ts';
import { ExpressionError } from './expression.ts';
import { BodyError, type WorkBudget, OverLimit } from './limits.ts';
import { namesIn, parseSelector } from './selector/index.ts';

export type LanguageName = 'xpath' | 'jsonpath' | 'selector';

/** An expression to match messages against. Its compiled form is cached by the identity of this object. */
export interface Question {
  readonly language: LanguageName;
  readonly expression: string;
  readonly namespaces: ReadonlyMap<string, string>;
}

export type Test<Subject = unknown> = (subject: Subject, budget: WorkBudget) => boolean;

export interface Language<Subject = unknown> {
  /** Parses the part of a message that the language looks at. Throws a `BodyError` or a `DecodeError`. */
  read(message: Message): Subject;
  /** Throws an `ExpressionError`. */
  compile(question: Question): Test<Subject>;
}

/** A selector is charged this much for each character of a string that it reads, which is about what LIKE takes. */
const STEPS_PER_CHARACTER = 4;
const XML_START = /^(?:<|$)/;
const JSON_START = /^(?:[{[]|$)/;

export const loadXPath = (): Promise<typeof import('./xpath/index.ts')> => import('./xpath/index.ts');

/** Returns a message's content. In 1.0 that is the data sections, or the string or binary in an amqp-value. */
function bodyOf({ format, body }: Message): Buffer | string {
  if (format === MessageFormat.amqp091) return body;
  const sections = new Sections(body);
  if (sections.bodyCode === Code.data) return sections.data();
  const value = sections.bodyValue();
  if (value?.type === 'string' || value?.type === 'binary') return value.value;
  throw new BodyError('the body is neither data nor a string');
}

/** Makes a language that looks at a message's body. `start` matches the way in which its documents begin. */
function bodyLanguage<Subject>(
  parse: (body: Buffer | string) => Subject,
  start: RegExp,
  compile: Language<Subject>['compile'],
): Language {
  const read = (message: Message): Subject => {
    const body = bodyOf(message);
    try {
      return parse(body);
    } catch (error) {
      // A body in some other format, such as a photo, counts as malformed even if it is also over a limit.
      if (error instanceof OverLimit && !start.test(openingOf(body))) throw new BodyError(error.message);
      throw error;
    }
  };
  return { read, compile } as Language;
}

const selector: Language<ReturnType<typeof namesIn>> = {
  read: namesIn,
  compile({ expression }) {
    const evaluate = parseSelector(expression);
    return (lookUp, budget) =>
      evaluate((name) => {
        const value = lookUp(name);
        budget.spend(8 + (typeof value === 'string' ? STEPS_PER_CHARACTER * value.length : 0));
        return value;
      }) === true;
  },
};

async function xpath(): Promise<Language> {
  const { compileXPath, parseXml } = await loadXPath();
  return bodyLanguage(parseXml, XML_START, ({ expression, namespaces }) => {
    const path = compileXPath(expression, namespaces);
    return (document, budget) => path.matches(document, budget);
  });
}

async function jsonpath(): Promise<Language> {
  const { compileJsonPath, parseJson } = await import('./jsonpath/index.ts');
  return bodyLanguage(parseJson, JSON_START, ({ expression }) => {
    const path = compileJsonPath(expression);
    return (root, budget) => path.select(root, budget).length > 0;
  });
}

export async function loadLanguage(name: LanguageName): Promise<Language> {
  if (name === 'selector') return selector as Language;
  return name === 'xpath' ? xpath() : jsonpath();
}

export const isBadExpression = (error: unknown): error is Error => error instanceof ExpressionError;

export const isBadBody = (error: unknown): error is Error =>
  error instanceof BodyError || error instanceof DecodeError;
