/** The errors with which the core refuses what a client or an operator asks for. */
export type ErrorKind =
  | 'ACCESS_REFUSED'
  | 'NOT_FOUND'
  | 'RESOURCE_LOCKED'
  | 'PRECONDITION_FAILED'
  | 'NOT_ALLOWED'
  | 'RESOURCE_ERROR';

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

/** A reservation that doesn't fit. AMQP 1.0 has a condition of its own for that. */
export class CapacityError extends BrokerError {
  constructor(message: string) {
    super('PRECONDITION_FAILED', message);
  }
}

/** The most common refusal: a name, an argument or a request is not valid. */
export const invalid = (reason: string): BrokerError => new BrokerError('PRECONDITION_FAILED', reason);
