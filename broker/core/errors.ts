/** The errors with which the core refuses what a client or an operator asks for. */
export type ErrorKind =
  | 'ACCESS_REFUSED'
  | 'NOT_FOUND'
  | 'RESOURCE_LOCKED'
  | 'PRECONDITION_FAILED'
  | 'NOT_ALLOWED'
  | 'RESOURCE_ERROR';

type ErrorClass = abstract new (...parameters: never[]) => Error;

/** A refused operation. Each protocol turns the kind into its own code; the message is for the client. */
export class BrokerError extends Error {
  override readonly name = 'BrokerError';

  constructor(
    readonly kind: ErrorKind,
    message: string,
  ) {
    super(message);
  }
}

/** The broker lacks the capacity for what a client asks. AMQP 1.0 has an error condition of its own for that. */
export class CapacityError extends BrokerError {
  constructor(message: string) {
    super('PRECONDITION_FAILED', message);
  }
}

/** The most common refusal: a name, an argument or a request is not valid. */
export const invalid = (reason: string): BrokerError => new BrokerError('PRECONDITION_FAILED', reason);

/** Returns undefined if `task` throws one of the `expected` errors. Any other error is a bug, and is passed on. */
export function unless<Result>(expected: readonly ErrorClass[], task: () => Result): Result | undefined {
  try {
    return task();
  } catch (error) {
    if (expected.some((each) => error instanceof each)) return undefined;
    throw error;
  }
}
