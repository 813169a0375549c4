/** A problem that the operator can fix. Its message is one line that names the cause and the remedy. */
export class SetupError extends Error {
  override readonly name = 'SetupError';
}

/** The text of anything thrown. If all addresses of a host refuse, Node's error has no message, only causes. */
export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && error.message === '') return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}

/** A handler for `catch`, which throws a `SetupError` of the form "what (cause): advice". One that is caught stays. */
export function failure(what: string, advice?: string): (error: unknown) => never {
  return (error) => {
    if (error instanceof SetupError) throw error;
    throw new SetupError(`${what} (${messageOf(error)})${advice === undefined ? '' : `: ${advice}`}`);
  };
}
