import { DecodeError } from '../../../runtime/index.ts';
import type { Message } from '../../model/index.ts';
import { namesIn } from './names.ts';
import { parseSelector } from './parser.ts';

/** Compiles a selector into a test of messages, in which unknown counts as false. Throws a `SelectorError`. */
export function matcherOf(selector: string): (message: Message) => boolean {
  const evaluate = parseSelector(selector);
  return (message) => {
    try {
      return evaluate(namesIn(message)) === true;
    } catch (error) {
      // A message that can't be read, such as one with more headers than the 1.0 reader allows, doesn't match.
      if (error instanceof DecodeError) return false;
      throw error;
    }
  };
}
