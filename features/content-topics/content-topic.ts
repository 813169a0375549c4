/** The question that a binding of an `x-content` exchange asks, and the loading of the query engine that answers it. */
import type { Language, LanguageName, Question } from '../../broker/query/index.ts';
import type { Field, Table } from '../../broker/codec/amqp091/index.ts';
import { BrokerError, invalid as refusal, TYPE_NAMES, textOf, unless } from '../../broker/core/index.ts';

export const CONTENT_KIND = 'x-content';
const LANGUAGES: readonly LanguageName[] = ['xpath', 'jsonpath', 'selector'];
const NAMESPACES = 'x-namespaces';

export interface Engine {
  readonly part: typeof import('../../broker/query/index.ts');
  readonly language: Language;
}

const engines = new Map<LanguageName, Engine | Promise<void>>();

async function load(name: LanguageName): Promise<void> {
  try {
    const part = await import('../../broker/query/index.ts');
    engines.set(name, { part, language: await part.loadLanguage(name) });
  } catch (error) {
    engines.delete(name);
    throw error;
  }
}

/** Returns a promise while the language loads. All who wait get the same one, so they go on in their order. */
export function engineFor(name: LanguageName): Engine | Promise<void> {
  if (!engines.has(name)) engines.set(name, load(name));
  return engines.get(name) as Engine | Promise<void>;
}

const invalid = (name: string, problem: string): BrokerError => refusal(`invalid ${name}: ${problem}`);

function textIn(name: string, field: Field): string {
  const text = textOf(field);
  if (text === undefined) throw invalid(name, `expected a string, got ${TYPE_NAMES[field.type]}`);
  return text;
}

function namespacesIn(field: Field | undefined): Map<string, string> {
  if (field === undefined) return new Map();
  if (field.type !== 'F')
    throw invalid(NAMESPACES, `expected a table of prefixes and URIs, got ${TYPE_NAMES[field.type]}`);
  return new Map(
    Array.from(field.value, ([prefix, uri]) => [prefix, textIn(`prefix '${prefix}' in ${NAMESPACES}`, uri)]),
  );
}

/** Reads a binding's arguments, and throws a `BrokerError` for bad ones. The expression itself isn't checked here. */
function questionIn(table: Table): Question {
  const [language, another] = LANGUAGES.filter((name) => table.has(`x-${name}`));
  if (language === undefined || another !== undefined)
    throw invalid(
      `binding of an ${CONTENT_KIND} exchange`,
      'give exactly one of x-xpath, x-jsonpath and x-selector',
    );
  const expression = textIn(`x-${language}`, table.get(`x-${language}`) as Field);
  if (language !== 'xpath' && table.has(NAMESPACES)) throw invalid(NAMESPACES, 'it goes only with x-xpath');
  return { language, expression, namespaces: namespacesIn(table.get(NAMESPACES)) };
}

/** Undefined for a binding that was made while the exchange was of another type. */
export function questionOf(table: Table): Question | undefined {
  return unless([BrokerError], () => questionIn(table));
}

export async function checkContentBinding(table: Table): Promise<void> {
  const question = questionIn(table);
  await Promise.resolve(engineFor(question.language));
  const { part, language } = engineFor(question.language) as Engine;
  try {
    language.compile(question);
  } catch (error) {
    throw part.isBadExpression(error) ? invalid(`x-${question.language}`, error.message) : error;
  }
}
