/** A problem that the operator can fix. Its message is one line that names the cause and the remedy. */
export class SetupError extends Error {
  override readonly name = 'SetupError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
