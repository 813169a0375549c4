import { SetupError } from '../../../runtime/index.ts';

/**
 * Makes an AMQP table from the NAME=VALUE pairs of `--arg` or `--header`. A value that is valid JSON gets that type,
 * and any other is a string.
 */
export function tableFrom(flag: string, pairs: readonly string[] = []): Record<string, unknown> {
  const entries = pairs.map((pair): [string, unknown] => {
    const at = pair.indexOf('=');
    if (at < 1) throw new SetupError(`${flag} ${pair} is not NAME=VALUE`);
    const [name, text] = [pair.slice(0, at), pair.slice(at + 1)];
    try {
      const value: unknown = JSON.parse(text);
      // A number that would change, such as an id of twenty digits or the version 1.10, stays a string.
      return [name, typeof value === 'number' && String(value) !== text ? text : value];
    } catch {
      return [name, text];
    }
  });
  return Object.fromEntries(entries);
}
