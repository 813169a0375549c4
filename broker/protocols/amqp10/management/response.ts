/** The answer to a management request, which is an HTTP status and a 1.0 value, and helpers that build such values. */
import type { Table } from '../../../codec/amqp091/index.ts';
import { type Value, values } from '../../../codec/amqp10/index.ts';
import { valueOf } from '../../../codec/convert/index.ts';

export interface Response {
  readonly status: number;
  readonly body: Value;
}

export const NO_CONTENT: Response = { status: 204, body: values.NULL };

/** A request that is refused before the core sees it. */
export class RequestError extends Error {
  override readonly name = 'RequestError';

  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function record(fields: Record<string, Value>): Value {
  return values.map(Object.entries(fields).map(([name, value]) => [values.string(name), value]));
}

export function argumentsValue(table: Table): Value {
  return values.map(Array.from(table, ([name, field]) => [values.string(name), valueOf(field)]));
}
