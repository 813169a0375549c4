/** Validates a client's request to a space. Its JSON is the same over HTTP and AMQP. */
import * as v from 'valibot';
import { checkShape, wholeNumber } from '../../../runtime/shapes/index.ts';
import type { CompileXPath, Template, Tuple, Write } from '../model/index.ts';
import { bad, checkTuple, compileTemplate, isTuple, LIMITS } from '../model/index.ts';

/** The fields of each operation. Those with a `!` are required. */
const FIELDS = {
  write: 'tuple tuples ttlMs requestId transaction',
  read: 'template! waitMs transaction',
  take: 'template! waitMs requestId transaction',
  cancel: 'template! requestId!',
  scan: 'template waitMs limit transaction',
  count: 'template waitMs transaction',
  update: 'template! tuple! ttlMs waitMs requestId transaction',
  delete: 'template! requestId transaction',
  events: 'template on cursor waitMs limit',
  begin: 'leaseMs',
  renew: 'transaction!',
  commit: 'transaction!',
  abort: 'transaction!',
} as const;

const BAD_ID = `must be a string of 1 to ${LIMITS.idLength} characters`;
const BAD_ON = 'must be "write", "delete" or a list of them';
const id = v.pipe(v.string(BAD_ID), v.nonEmpty(BAD_ID), v.maxLength(LIMITS.idLength, BAD_ID));
const eventType = v.picklist(['write', 'delete']);
/** The fields other than tuples and templates, which `checkTuple` checks. */
const OPTIONS = v.partial(
  v.object({
    ttlMs: wholeNumber(1, LIMITS.ttlMs),
    waitMs: wholeNumber(0, LIMITS.waitMs),
    limit: wholeNumber(1, LIMITS.results),
    leaseMs: wholeNumber(1, LIMITS.leaseMs),
    requestId: id,
    transaction: id,
    cursor: id,
    on: v.union([eventType, v.pipe(v.array(eventType), v.nonEmpty(BAD_ON))], BAD_ON),
  }),
);

type Operation = keyof typeof FIELDS;
type Body = Readonly<Record<string, unknown>>;

export interface Request extends Readonly<v.InferOutput<typeof OPTIONS>> {
  readonly op: Operation;
  readonly template: Tuple | undefined;
  readonly matches: Template['matches'];
  readonly writes: readonly Write[];
}

export const removes = (op: string): boolean => op === 'take' || op === 'update' || op === 'delete';

function checkFields(op: Operation, body: Body): void {
  const fields = FIELDS[op].split(' ');
  const names = fields.map((field) => field.replace('!', ''));
  const unknown = Object.keys(body).find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw bad(`${op} has no field ${JSON.stringify(unknown.slice(0, 40))}: it takes ${names.join(', ')}`);
  const missing = names.find((name) => fields.includes(`${name}!`) && body[name] === undefined);
  if (missing !== undefined) throw bad(`${op} needs a ${missing}`);
}

function tuplesIn(op: Operation, { tuple, tuples }: Body): Tuple[] {
  if (op === 'write' && (tuple === undefined) === (tuples === undefined))
    throw bad('write needs either a tuple or tuples');
  if (tuples === undefined) return tuple === undefined ? [] : [checkTuple('tuple', tuple)];
  if (!isTuple(tuples) || tuples.length > LIMITS.changes)
    throw bad(`tuples must be an array of at most ${LIMITS.changes} tuples`);
  return tuples.map((each, at) => checkTuple(`tuples[${at}]`, each));
}

export function parseRequest(op: unknown, given: Body, compileXPath: CompileXPath): Request {
  if (typeof op !== 'string' || !Object.hasOwn(FIELDS, op))
    throw bad(`the operation must be one of ${Object.keys(FIELDS).join(', ')}`);
  // Many languages write an optional field that has no value as null.
  const body = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
  checkFields(op as Operation, body);
  const template = body.template === undefined ? undefined : checkTuple('template', body.template);
  const options = checkShape(OPTIONS, body, 'the request', bad);
  const { matches } = compileTemplate(template, compileXPath);
  const writes = tuplesIn(op as Operation, body).map((tuple) => ({ tuple, ttlMs: options.ttlMs }));
  return { op: op as Operation, template, matches, writes, ...options };
}
