/**
 * `JSON.parse` turns 2.0 into 2, and rounds integers beyond 2^53. A headers binding with such a value would then miss
 * its messages, so in a definitions file's bindings each becomes an object that holds the number as it was written.
 */
const SPELLING = '\0number';
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

function survivesParsing(spelling: string): boolean {
  return Number.isSafeInteger(Number(spelling)) === /^-?\d+$/.test(spelling);
}

/** How the number was written, if the value stands for one. */
export function spellingOf(value: unknown): string | undefined {
  const spelling = (value as Record<string, unknown> | null)?.[SPELLING];
  return typeof spelling === 'string' && Number.isFinite(Number(spelling)) ? spelling : undefined;
}

export function parseDefinitions(text: string): unknown {
  const file = JSON.parse(text) as { bindings?: unknown } | null;
  if (!Array.isArray(file?.bindings)) return file;
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    token.startsWith('"') || survivesParsing(token) ? token : JSON.stringify({ [SPELLING]: token }),
  );
  return marked === text ? file : { ...file, bindings: (JSON.parse(marked) as typeof file).bindings };
}
