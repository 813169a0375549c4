/** Parsers for bodies whose numbers must stay exact. `JSON.parse` turns 2.0 into 2, and rounds beyond 2^53. */
import { whyRounded } from '../../runtime/index.ts';
import { HttpError } from './route.ts';

/** The key of the object that stands for a number as it was written. */
const SPELLING = '\0number';
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

function survivesParsing(spelling: string): boolean {
  return Number.isSafeInteger(Number(spelling)) === /^-?\d+$/.test(spelling);
}

/** Returns the number's text if the value is one of the objects that `parseDefinitions` makes. */
export function spellingOf(value: unknown): string | undefined {
  const spelling = (value as Record<string, unknown> | null)?.[SPELLING];
  return typeof spelling === 'string' && Number.isFinite(Number(spelling)) ? spelling : undefined;
}

/**
 * Parses a definitions file. A headers binding with a changed number would miss its messages, so in `bindings` each
 * such number becomes an object that holds its text.
 */
export function parseDefinitions(text: string): unknown {
  const file = JSON.parse(text) as { bindings?: unknown } | null;
  if (!Array.isArray(file?.bindings)) return file;
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    token.startsWith('"') || survivesParsing(token) ? token : JSON.stringify({ [SPELLING]: token }),
  );
  return marked === text ? file : { ...file, bindings: (JSON.parse(marked) as typeof file).bindings };
}

/** Parses a body that is a client's data, and refuses it if an integer would be rounded. */
export function parseExactly(text: string): unknown {
  const value: unknown = JSON.parse(text);
  const rounding = whyRounded(text);
  if (rounding !== undefined) throw new HttpError(400, rounding);
  return value;
}
