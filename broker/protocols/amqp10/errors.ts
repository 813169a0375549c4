/** The errors that the 1.0 adapter sends to clients, and how the core's errors map to them. */
import { DecodeError } from '../../../runtime/index.ts';
import { BrokerError, CapacityError, type ErrorKind } from '../../core/index.ts';

/** Descriptions quote what clients sent, and must fit the smallest frame that a client may ask for. */
const MAX_DESCRIPTION_BYTES = 400;

/** A refusal with a 1.0 error condition. Whoever catches it decides if it ends a delivery, a link or the connection. */
export class AmqpError extends Error {
  override readonly name = 'AmqpError';

  constructor(
    readonly condition: `amqp:${string}`,
    description: string,
  ) {
    super(Buffer.from(description).toString('utf8', 0, MAX_DESCRIPTION_BYTES));
  }
}

const CONDITIONS: Record<ErrorKind, AmqpError['condition']> = {
  ACCESS_REFUSED: 'amqp:unauthorized-access',
  NOT_FOUND: 'amqp:not-found',
  RESOURCE_LOCKED: 'amqp:resource-locked',
  PRECONDITION_FAILED: 'amqp:precondition-failed',
  NOT_ALLOWED: 'amqp:not-allowed',
  RESOURCE_ERROR: 'amqp:resource-limit-exceeded',
};

/** Returns what to tell the client. An error that is no refusal is the broker's own fault, and is rethrown. */
export function refusalOf(error: unknown): AmqpError {
  if (error instanceof AmqpError) return error;
  if (error instanceof CapacityError) return new AmqpError('amqp:resource-limit-exceeded', error.message);
  if (error instanceof BrokerError) return new AmqpError(CONDITIONS[error.kind], error.message);
  if (error instanceof DecodeError) return new AmqpError('amqp:decode-error', error.message);
  throw error;
}

export function isKind(error: unknown, kind: ErrorKind): boolean {
  return error instanceof BrokerError && error.kind === kind;
}

export function noTransactions(): AmqpError {
  return new AmqpError('amqp:not-implemented', 'transactions are not supported on AMQP 1.0');
}

export function queueDeleted(): AmqpError {
  return new AmqpError('amqp:resource-deleted', 'the queue was deleted');
}

export function framingError(description: string): AmqpError {
  return new AmqpError('amqp:connection:framing-error', description);
}
