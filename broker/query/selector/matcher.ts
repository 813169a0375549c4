import { DecodeError } from '../../../runtime/index.ts';
import type { Message } from '../../model/index.ts';
import { namesIn } from './names.ts';
import { parseSelector } from './parser.ts';

/** Whether the condition is true of a message, and not false or unknown. Throws a `SelectorError` for a bad text. */
export function matcherOf(selector: string): (message: Message) => boolean {
  const evaluate = parseSelector(selector);
  return (message) => {
    try {
      return evaluate(namesIn(message)) === true;
    } catch (error) {
      // Such as a message with more headers than a 1.0 reader takes.
      if (error instanceof DecodeError) return false;
      throw error;
    }
  };
}
