/** A client's request, as it comes over HTTP or AMQP, checked. */
import {
  bad,
  checkTuple,
  compileTemplate,
  type CompileXPath,
  type EventType,
  isTuple,
  MAX_CHANGES,
  MAX_ID_LENGTH,
  MAX_LEASE_MS,
  MAX_RESULTS,
  MAX_TTL_MS,
  MAX_WAIT_MS,
  type Template,
  type Tuple,
  type Write,
} from '../model/index.ts';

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

export type Operation = keyof typeof FIELDS;
type Body = Readonly<Record<string, unknown>>;

export interface Request {
  readonly op: Operation;
  readonly template: Tuple | undefined;
  readonly matches: Template['matches'];
  readonly writes: readonly Write[];
  readonly waitMs: number;
  readonly limit: number | undefined;
  readonly leaseMs: number | undefined;
  readonly requestId: string | undefined;
  readonly transaction: string | undefined;
  readonly cursor: string | undefined;
  readonly on: readonly EventType[] | undefined;
}

export const removes = (op: string): boolean => op === 'take' || op === 'update' || op === 'delete';

const shown = (text: string): string => JSON.stringify(text.slice(0, 40));

function checkFields(op: Operation, body: Body): void {
  const fields = FIELDS[op].split(' ');
  const names = fields.map((field) => field.replace('!', ''));
  const unknown = Object.keys(body).find((name) => !names.includes(name));
  if (unknown !== undefined) throw bad(`${op} has no field ${shown(unknown)}: it takes ${names.join(', ')}`);
  const missing = names.find((name) => fields.includes(`${name}!`) && body[name] === undefined);
  if (missing !== undefined) throw bad(`${op} needs a ${missing}`);
}

function integer(body: Body, name: string, least: number, most: number): number | undefined {
  const value = body[name];
  if (value === undefined) return undefined;
  if (typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most) return value;
  throw bad(`${name} must be a whole number from ${least} to ${most}`);
}

function id(body: Body, name: string): string | undefined {
  const value = body[name];
  if (value === undefined || (typeof value === 'string' && value !== '' && value.length <= MAX_ID_LENGTH))
    return value;
  throw bad(`${name} must be a string of 1 to ${MAX_ID_LENGTH} characters`);
}

function eventTypes({ on }: Body): EventType[] | undefined {
  if (on === undefined) return undefined;
  const types: readonly unknown[] = isTuple(on) ? on : [on];
  if (types.length > 0 && types.every((type) => type === 'write' || type === 'delete'))
    return [...new Set(types)];
  throw bad('on must be "write", "delete" or a list of them');
}

function tuplesIn(op: Operation, { tuple, tuples }: Body): Tuple[] {
  if (op === 'write' && (tuple === undefined) === (tuples === undefined))
    throw bad('write needs either a tuple or tuples');
  if (tuples === undefined) return tuple === undefined ? [] : [checkTuple('tuple', tuple)];
  if (!isTuple(tuples) || tuples.length > MAX_CHANGES)
    throw bad(`tuples must be an array of at most ${MAX_CHANGES} tuples`);
  return tuples.map((each, at) => checkTuple(`tuples[${at}]`, each));
}

export function parseRequest(op: unknown, given: Body, compileXPath: CompileXPath): Request {
  if (typeof op !== 'string' || !Object.hasOwn(FIELDS, op))
    throw bad(`the operation must be one of ${Object.keys(FIELDS).join(', ')}`);
  // Many languages write an optional field that has no value as null.
  const body = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
  checkFields(op as Operation, body);
  const template = body.template === undefined ? undefined : checkTuple('template', body.template);
  const ttlMs = integer(body, 'ttlMs', 1, MAX_TTL_MS);
  return {
    op: op as Operation,
    template,
    matches: compileTemplate(template, compileXPath).matches,
    writes: tuplesIn(op as Operation, body).map((tuple) => ({ tuple, ttlMs })),
    waitMs: integer(body, 'waitMs', 0, MAX_WAIT_MS) ?? 0,
    limit: integer(body, 'limit', 1, MAX_RESULTS),
    leaseMs: integer(body, 'leaseMs', 1, MAX_LEASE_MS),
    requestId: id(body, 'requestId'),
    transaction: id(body, 'transaction'),
    cursor: id(body, 'cursor'),
    on: eventTypes(body),
  };
}
