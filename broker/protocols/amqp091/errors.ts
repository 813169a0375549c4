import { DecodeError, type Log } from '../../../runtime/index.ts';
import { MAX_SHORT_TEXT_BYTES, type WireWriter } from '../../codec/amqp091/index.ts';
import { BrokerError } from '../../core/index.ts';
import { encode, methodName } from './methods.ts';

const REPLY_CODES = {
  CONNECTION_FORCED: 320,
  ACCESS_REFUSED: 403,
  NOT_FOUND: 404,
  RESOURCE_LOCKED: 405,
  PRECONDITION_FAILED: 406,
  FRAME_ERROR: 501,
  SYNTAX_ERROR: 502,
  COMMAND_INVALID: 503,
  CHANNEL_ERROR: 504,
  UNEXPECTED_FRAME: 505,
  RESOURCE_ERROR: 506,
  NOT_ALLOWED: 530,
  NOT_IMPLEMENTED: 540,
  INTERNAL_ERROR: 541,
} as const;

/** An error with an AMQP reply code, with which the broker closes a 0-9-1 channel or connection. */
export class ProtocolError extends Error {
  override readonly name = 'ProtocolError';
  readonly code: number;

  constructor(reply: keyof typeof REPLY_CODES, detail: string) {
    super(`${reply} - ${detail}`);
    this.code = REPLY_CODES[reply];
  }

  /** Whether it closes only the channel that it happened on. */
  get soft(): boolean {
    return this.code >= 400 && this.code < 500;
  }

  /** Encodes the error as `channel.close` or `connection.close`. `cause` is the method that failed. */
  encodeAs(close: number, cause: number): WireWriter {
    return encode(close).u16(this.code).shortText(abridge(this.message)).u32(cause);
  }
}

/** The commonest refusal: a well-formed request that isn't allowed in the channel's or the queue's state. */
export const failedPrecondition = (detail: string): ProtocolError =>
  new ProtocolError('PRECONDITION_FAILED', detail);

/** Cuts a reply text to 255 bytes, marking the cut with dots. Clients decode it, so non-UTF-8 bytes become U+FFFD. */
function abridge(text: string): string {
  if (Buffer.byteLength(text) <= MAX_SHORT_TEXT_BYTES) return Buffer.from(text).toString();
  const room = Buffer.alloc(MAX_SHORT_TEXT_BYTES - '...'.length);
  return `${room.toString('utf8', 0, room.write(text))}...`;
}

/** Turns whatever was thrown while `method` was handled into the client's error. An unexpected one is logged. */
export function toProtocolError(error: unknown, method: number, log: Log): ProtocolError {
  if (error instanceof ProtocolError) return error;
  if (error instanceof BrokerError) return new ProtocolError(error.kind, error.message);
  if (error instanceof DecodeError) {
    const what = methodName(method) ?? 'a frame';
    return new ProtocolError('FRAME_ERROR', `cannot decode ${what}: ${error.message}`);
  }
  log.error({ err: error, method: methodName(method) }, 'an AMQP 0-9-1 operation failed');
  return new ProtocolError('INTERNAL_ERROR', "the cause is in the broker's log");
}

/** The error for a method that doesn't exist, or that isn't allowed at the point where it came. */
export function unexpectedMethod(method: number, where: string): ProtocolError {
  const name = methodName(method);
  return name === undefined
    ? new ProtocolError('FRAME_ERROR', `unknown method ${method & 0xffff} of class ${method >>> 16}`)
    : new ProtocolError('COMMAND_INVALID', `unexpected '${name}' ${where}`);
}
