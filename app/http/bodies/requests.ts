/** Reads the bodies of the requests that declare nothing: getting messages, inviting a broker, and shutting some out. */
import * as v from 'valibot';
import { MAX_BODY_BYTES } from '../../../broker/index.ts';
import { type Body, HttpError } from '../route.ts';

const USUAL_VALID_MS = 10 * 60_000;
const LONGEST_VALID_MS = 24 * 3600_000;
const ACK_MODES = ['ack_requeue_true', 'reject_requeue_true', 'ack_requeue_false', 'reject_requeue_false'];

/** RabbitMQ's own pages send numbers as text. */
function wholeNumberFrom(least: number): v.GenericSchema<unknown, number> {
  const message = `must be a whole number from ${least}`;
  const number = v.union([v.number(), v.string()], message);
  return v.pipe(
    number,
    v.transform<string | number, number>(Number),
    v.integer(message),
    v.minValue(least, message),
  );
}

export const GET_FIELDS = {
  count: v.nullish(wholeNumberFrom(1), 1),
  truncate: v.nullish(wholeNumberFrom(0), MAX_BODY_BYTES),
  ackmode: v.optional(v.picklist(ACK_MODES, `must be one of ${ACK_MODES.join(', ')}`), 'ack_requeue_true'),
  encoding: v.optional(v.picklist(['auto', 'base64'], 'must be auto or base64')),
};

export function validMsIn({ valid_ms: validMs = USUAL_VALID_MS }: Body): number {
  if (v.is(v.pipe(v.number(), v.gtValue(0), v.maxValue(LONGEST_VALID_MS)), validMs)) return validMs;
  throw new HttpError(400, 'an invitation is valid for more than 0 ms, and at most 24 h (valid_ms)');
}

export function namesIn({ names }: Body): string[] {
  if (v.is(v.pipe(v.array(v.string()), v.nonEmpty()), names)) return names;
  throw new HttpError(400, 'names must list the brokers to shut out');
}
