/** The three ways to ask about a message, behind one interface. */
import { DecodeError } from '../../runtime/index.ts';
import { Code, Sections } from '../codec/amqp10/index.ts';
import { type Message, MessageFormat } from '../model/index.ts';
import { namesIn, parseSelector, SelectorError } from './selector/index.ts';
import { openingOf } from './encoding.ts';
import { BodyError, type WorkBudget, ExpressionError, OverLimit } from './limits.ts';

export type LanguageName = 'xpath' | 'jsonpath' | 'selector';

export interface Question {
  readonly language: LanguageName;
  readonly expression: string;
  readonly namespaces: ReadonlyMap<string, string>;
}

export type Test<Subject = unknown> = (subject: Subject, budget: WorkBudget) => boolean;

export interface Language<Subject = unknown> {
  /** What its tests look at. Throws a `BodyError` or a `DecodeError`. */
  read(message: Message): Subject;
  /** Throws an `ExpressionError` or a `SelectorError`. */
  compile(question: Question): Test<Subject>;
}

/** LIKE takes about this long over each character of a value. */
const STEPS_PER_CHARACTER = 4;
const XML_START = /^(?:<|$)/;
const JSON_START = /^(?:[{[]|$)/;

export const loadXPath = (): Promise<typeof import('./xpath/index.ts')> => import('./xpath/index.ts');

/** In 1.0: the data sections, or the string or binary in an amqp-value. */
function bodyOf({ format, body }: Message): Buffer | string {
  if (format === MessageFormat.amqp091) return body;
  const sections = new Sections(body);
  if (sections.bodyCode === Code.data) return sections.data();
  const value = sections.bodyValue();
  if (value?.type === 'string' || value?.type === 'binary') return value.value;
  throw new BodyError('the body is neither data nor a string');
}

/** A body that doesn't even start as the language's do, such as a photo, is malformed whatever limit it is over. */
function parsed<Subject>(
  message: Message,
  parse: (body: Buffer | string) => Subject,
  start: RegExp,
): Subject {
  const body = bodyOf(message);
  try {
    return parse(body);
  } catch (error) {
    if (error instanceof OverLimit && !start.test(openingOf(body))) throw new BodyError(error.message);
    throw error;
  }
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
  const language: Language<ReturnType<typeof parseXml>> = {
    read: (message) => parsed(message, parseXml, XML_START),
    compile({ expression, namespaces }) {
      const path = compileXPath(expression, namespaces);
      return (document, budget) => path.matches(document, budget);
    },
  };
  return language as Language;
}

async function jsonpath(): Promise<Language> {
  const { compileJsonPath, parseJson } = await import('./jsonpath/index.ts');
  const language: Language<ReturnType<typeof parseJson>> = {
    read: (message) => parsed(message, parseJson, JSON_START),
    compile({ expression }) {
      const path = compileJsonPath(expression);
      return (root, budget) => path.select(root, budget).length > 0;
    },
  };
  return language as Language;
}

export async function loadLanguage(name: LanguageName): Promise<Language> {
  if (name === 'selector') return selector as Language;
  return name === 'xpath' ? xpath() : jsonpath();
}

export const isBadExpression = (error: unknown): error is Error =>
  error instanceof ExpressionError || error instanceof SelectorError;

export const isBadBody = (error: unknown): error is Error =>
  error instanceof BodyError || error instanceof DecodeError;
