/** Parses the `x-qos-*` arguments of queues and consumers into a contract. The core loads this at the start. */
import { schema } from '../../../runtime/index.ts';
import { MAX_BODY_BYTES } from '../../../broker/model/index.ts';
import type { Field, Table } from '../../../broker/codec/amqp091/index.ts';

const { bool, list, oneOf, struct, text, uint } = schema;

const PREFIX = 'x-qos-';
const CLASSES = ['hard', 'soft', 'best-effort'] as const;
const LATE_ACTIONS = ['deliver', 'drop', 'dead-letter'] as const;
const MAX_MS = 3_600_000;
const MAX_ORIGINS = 64;

export const contractCodec = struct({
  class: oneOf(...CLASSES),
  /** The budget for each period. It is 0 for best-effort, as are the period and the deadline if they aren't given. */
  bytes: uint,
  periodMs: uint,
  deadlineMs: uint,
  late: oneOf(...LATE_ACTIONS),
  /** The names of the brokers where the publishers are. Empty means the subscriber's own broker. */
  from: list(text),
  sample: bool,
});
export type Contract = schema.ValueOf<typeof contractCodec>;

/** An invalid argument. The message says which values are accepted. */
export class ContractError extends Error {
  override readonly name = 'ContractError';

  constructor(
    readonly argument: string,
    problem: string,
  ) {
    super(problem);
  }
}

interface Argument<Value> {
  readonly accepts: string;
  read(field: Field): Value | undefined;
}

const textIn = (field: Field): string | undefined =>
  field.type === 'S' ? field.value.toString().trim() : undefined;

function word<Word extends string>(words: readonly Word[]): Argument<Word> {
  return {
    accepts: `one of ${words.map((each) => `'${each}'`).join(', ')}`,
    read: (field) => words.find((each) => each === textIn(field)?.toLowerCase()),
  };
}

/** Some clients can send only text, and some send every number as a float. */
function count(unit: string, most: number): Argument<number> {
  return {
    accepts: `a whole number of ${unit} from 1 to ${most}`,
    read(field) {
      const digits = 'bBsuIilfd'.includes(field.type) ? String(Number(field.value)) : textIn(field);
      const value = /^\d{1,9}$/.test(digits ?? '') ? Number(digits) : 0;
      return value >= 1 && value <= most ? value : undefined;
    },
  };
}

const flag: Argument<boolean> = {
  accepts: 'true or false',
  read(field) {
    const given = field.type === 't' ? String(field.value) : textIn(field)?.toLowerCase();
    return given === 'true' || given === 'false' ? given === 'true' : undefined;
  },
};

const names: Argument<string[]> = {
  accepts: `the names of 1 to ${MAX_ORIGINS} brokers, as an array or with commas between them`,
  read(field) {
    const given = field.type === 'A' ? field.value.map(textIn) : textIn(field)?.split(',');
    const all = [...new Set(given?.map((name) => name?.trim() ?? ''))];
    return all.length === 0 || all.length > MAX_ORIGINS || all.includes('') ? undefined : all;
  },
};

const ARGUMENTS = {
  class: word(CLASSES),
  bytes: count('bytes', MAX_BODY_BYTES),
  period: count('milliseconds', MAX_MS),
  deadline: count('milliseconds', MAX_MS),
  late: word(LATE_ACTIONS),
  from: names,
  sample: flag,
};

type Name = keyof typeof ARGUMENTS;
type Given = { -readonly [Each in Name]?: ReturnType<(typeof ARGUMENTS)[Each]['read']> };

export const QOS_ARGUMENTS: readonly string[] = Object.keys(ARGUMENTS).map((name) => PREFIX + name);

/** Checks each argument on its own, since a queue may set defaults for only some of them. */
export function readQosArguments(table: Table | undefined): Given {
  const given: Record<string, unknown> = {};
  for (const [argument, field] of table ?? []) {
    if (!argument.startsWith(PREFIX)) continue;
    if (!QOS_ARGUMENTS.includes(argument))
      throw new ContractError(argument, `unknown: there are ${PREFIX}${Object.keys(ARGUMENTS).join(', -')}`);
    const name = argument.slice(PREFIX.length) as Name;
    given[name] = ARGUMENTS[name].read(field);
    if (given[name] === undefined) throw new ContractError(argument, `expected ${ARGUMENTS[name].accepts}`);
  }
  return given;
}

function missing(name: Name, who: string): ContractError {
  return new ContractError(PREFIX + name, `${who} needs it: ${ARGUMENTS[name].accepts}`);
}

/** A consumer's arguments override its queue's. Returns undefined if the result is an ordinary consumer. */
export function contractOf(consumer: Table | undefined, queue: Table): Contract | undefined {
  const given = { ...readQosArguments(queue), ...readQosArguments(consumer) };
  const { class: kind = 'best-effort', period: periodMs = 0, late = 'deliver', sample = false } = given;
  const { deadline: deadlineMs = periodMs, from = [] } = given;
  const bytes = kind === 'best-effort' ? 0 : given.bytes;
  if (bytes === undefined) throw missing('bytes', `a ${kind} subscription`);
  if (periodMs === 0 && bytes > 0) throw missing('period', `a ${kind} subscription`);
  if (periodMs === 0 && sample) throw missing('period', `${PREFIX}sample`);
  if (deadlineMs === 0 && late !== 'deliver') throw missing('deadline', `${PREFIX}late`);
  return deadlineMs === 0 ? undefined : { class: kind, bytes, periodMs, deadlineMs, late, from, sample };
}
