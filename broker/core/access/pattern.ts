/** Compiles the regular expressions of permissions and policies into tests whose cost is bounded. */
import { RE2JS } from 're2js';
import { messageOf } from '../../../runtime/index.ts';
import { type BrokerError, invalid } from '../errors.ts';
import { lookaroundTest, withoutLookaround } from './lookaround.ts';
import type { TopicOperation, TopicPermission } from './types.ts';

const MAX_PATTERN_LENGTH = 1024;
/** A match costs at most the program's size times the name's length. Counted repeats multiply the size. */
const MAX_PROGRAM_SIZE = 2000;
const MAX_NAME_LENGTH = 255;
const MAX_REMEMBERED = 256;

export type NameTest = (name: string) => boolean;

export const everything: NameTest = () => true;
export const nothing: NameTest = () => false;

const invalidPattern = (reason: string): BrokerError => invalid(`invalid pattern: ${reason}`);

function parsed(pattern: string): RE2JS {
  try {
    return RE2JS.compile(pattern);
  } catch (error) {
    throw invalidPattern(
      `${messageOf(error)} (the syntax is RE2's with lookaround, and has no backreferences)`,
    );
  }
}

function compile(pattern: string): NameTest {
  if (pattern.length > MAX_PATTERN_LENGTH)
    throw invalidPattern(`it is over ${MAX_PATTERN_LENGTH} characters`);
  const plain = withoutLookaround(pattern);
  const expression = parsed(plain ?? pattern);
  const test: NameTest | undefined =
    plain === undefined
      ? (name) => expression.matcher(name).find()
      : lookaroundTest(pattern, MAX_PROGRAM_SIZE);
  if (test === undefined || expression.programSize() > MAX_PROGRAM_SIZE)
    throw invalidPattern('its repeats make it too large');
  return test;
}

/** As in RabbitMQ, a pattern may match anywhere in a name. Nothing backtracks, so none can stall the broker. */
export function nameTest(pattern: string): NameTest {
  if (pattern === '') return nothing;
  if (pattern === '.*') return everything;
  const test = compile(pattern);
  const answers = new Map<string, boolean>();
  return (name) => {
    let answer = answers.get(name);
    if (answer !== undefined) return answer;
    if (name.length > MAX_NAME_LENGTH) return false;
    answer = test(name);
    if (answers.size >= MAX_REMEMBERED) answers.clear();
    answers.set(name, answer);
    return answer;
  };
}

/**
 * A topic permission's pattern, with its variables filled in. The values are quoted, so that the user `a.b` doesn't
 * get the keys of `a-b`. As in RabbitMQ, the empty pattern matches only the empty key.
 */
export function topicPattern(permission: TopicPermission, operation: TopicOperation): string {
  return (permission[operation] || '^$').replace(/\{(username|vhost)\}/g, (_, name) =>
    RE2JS.quote(name === 'vhost' ? permission.vhost : permission.user),
  );
}
