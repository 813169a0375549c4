/** Finds JSON integers that are too long for a double, which `JSON.parse` rounds silently. */

/** Every integer of up to 15 digits is exact. */
const MANY_DIGITS = /\d{16}/;
/** An integer of over 309 digits is beyond every double, and takes long to convert. */
const QUOTE_ESCAPE_OR_LONG_INTEGER = /"|\\.|(?<![\d.eE+-])-?\d{16,309}(?![\d.eE])/gs;

/** Replaces the integers of 16 to 309 digits in a text that is valid JSON. Strings and fractions stay as they are. */
export function replaceLongIntegers(json: string, replace: (literal: string) => string): string {
  if (!MANY_DIGITS.test(json)) return json;
  let isInString = false;
  return json.replace(QUOTE_ESCAPE_OR_LONG_INTEGER, (token) => {
    if (token === '"') isInString = !isInString;
    return isInString || token === '"' ? token : replace(token);
  });
}

/** For a text that is valid JSON: says which of its integers would be written back as another, if any would. */
export function whyRounded(json: string): string | undefined {
  let rounded: string | undefined;
  replaceLongIntegers(json, (literal) => {
    const keptDigits = Number(literal)
      .toExponential()
      .replace(/\.|e.*/g, '');
    if (keptDigits.padEnd(literal.length, '0') !== literal) rounded ??= literal;
    return literal;
  });
  return rounded && `the integer ${rounded} is beyond 2^53 and would be rounded: write it as a string`;
}
