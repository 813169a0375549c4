/** A problem that the operator can fix. Its message is one line that names the cause and the remedy. */
export class SetupError extends Error {
  override readonly name = 'SetupError';
}

/** Node's own error for a host name whose addresses all refused has no message, only its causes. */
export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && error.message === '') return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}
