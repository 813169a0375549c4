/** A problem that the operator can fix. Its message is one line that names the cause and the remedy. */
export class SetupError extends Error {
  override readonly name = 'SetupError';
}

/** The text of anything thrown. If all addresses of a host refuse, Node's error has no message, only causes. */
export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && error.message === '') return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}
