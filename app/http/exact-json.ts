import { whyRounded } from '../../runtime/index.ts';
import { HttpError } from './route.ts';

/** The parser of a route whose body is a client's data, in which no integer may be rounded. */
export function parseExactly(text: string): unknown {
  const value: unknown = JSON.parse(text);
  const rounding = whyRounded(text);
  if (rounding !== undefined) throw new HttpError(400, rounding);
  return value;
}
