/**
 * Checks parsed JSON or TOML against a valibot schema, with errors that name the field. The runtime's own index
 * doesn't export this folder, so that valibot is loaded only by code that checks a shape.
 */
import * as v from 'valibot';

const EXPECTED: Readonly<Record<string, string>> = {
  string: 'a string',
  number: 'a number',
  boolean: 'true or false',
  Array: 'a list',
  Object: 'an object',
};

/** A JSON object or a TOML table. valibot's `object` and `record` also accept a list, so pipe this before them. */
export const anObject = v.custom<Record<string, unknown>>(
  (value) => typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Date),
  'must be an object',
);

/** An integer within inclusive bounds. Every way of being wrong gets the same message. */
export function wholeNumber(
  least: number,
  most: number,
  message = `must be a whole number from ${least} to ${most}`,
): v.GenericSchema<number> {
  return v.pipe(v.number(message), v.integer(message), v.minValue(least, message), v.maxValue(most, message));
}

/** Used where a schema has no message. Unlike valibot's own, it never quotes the value, which may be a secret. */
function defaultMessage({ expected, received }: v.BaseIssue<unknown>): string {
  if (expected === 'never') return 'is not a known field';
  if (received === 'undefined') return 'is missing';
  return expected ? `must be ${EXPECTED[expected] ?? expected}` : 'is not allowed';
}

/**
 * Returns the schema's output, or throws what `refuse` makes of the first mistake. A schema's message completes a
 * sentence that starts with the field's path, as in `queues.0.name is missing`, or with `subject` for the whole value.
 */
export function checkShape<Schema extends v.GenericSchema>(
  schema: Schema,
  value: unknown,
  subject: string,
  refuse: (message: string) => Error,
): v.InferOutput<Schema> {
  const result = v.safeParse(schema, value, { abortEarly: true, message: defaultMessage });
  if (result.success) return result.output;
  const [issue] = result.issues;
  throw refuse(`${v.getDotPath(issue) ?? subject} ${issue.message}`);
}
