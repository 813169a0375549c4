import { RE2JS } from 're2js';
import { messageOf } from '../../../runtime/index.ts';
import { BrokerError } from '../api.ts';

const MAX_PATTERN_LENGTH = 1024;
/** A match costs at most the program's size times the name's length. Counted repeats multiply the size. */
const MAX_PROGRAM_SIZE = 2000;
const MAX_NAME_LENGTH = 255;
const MAX_REMEMBERED = 256;

export type NameTest = (name: string) => boolean;

export const everything: NameTest = () => true;
export const nothing: NameTest = () => false;

function invalid(reason: string): BrokerError {
  return new BrokerError('PRECONDITION_FAILED', `invalid pattern: ${reason}`);
}

function compile(pattern: string): RE2JS {
  if (pattern.length > MAX_PATTERN_LENGTH) throw invalid(`it is over ${MAX_PATTERN_LENGTH} characters`);
  try {
    return RE2JS.compile(pattern);
  } catch (error) {
    throw invalid(`${messageOf(error)} (the syntax is RE2's, which has no lookaround or backreferences)`);
  }
}

/** As in RabbitMQ, a pattern may match anywhere in a name. RE2 never backtracks, so none can stall the broker. */
export function nameTest(pattern: string): NameTest {
  if (pattern === '') return nothing;
  if (pattern === '.*') return everything;
  const expression = compile(pattern);
  if (expression.programSize() > MAX_PROGRAM_SIZE) throw invalid('its repeats make it too large');
  const answers = new Map<string, boolean>();
  return (name) => {
    let answer = answers.get(name);
    if (answer !== undefined) return answer;
    if (name.length > MAX_NAME_LENGTH) return false;
    answer = expression.matcher(name).find();
    if (answers.size >= MAX_REMEMBERED) answers.clear();
    answers.set(name, answer);
    return answer;
  };
}
