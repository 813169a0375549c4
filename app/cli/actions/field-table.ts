import { SetupError } from '../../../runtime/index.ts';

/** NAME=VALUE, where a value that is a JSON number, boolean, list, object or quoted string is taken as that. */
export function tableFrom(flag: string, pairs: readonly string[] = []): Record<string, unknown> {
  const entries = pairs.map((pair): [string, unknown] => {
    const at = pair.indexOf('=');
    if (at < 1) throw new SetupError(`${flag} ${pair} is not NAME=VALUE`);
    const [name, text] = [pair.slice(0, at), pair.slice(at + 1)];
    try {
      const value: unknown = JSON.parse(text);
      // Such as an id of twenty digits, or the version 1.10.
      return [name, typeof value === 'number' && String(value) !== text ? text : value];
    } catch {
      return [name, text];
    }
  });
  return Object.fromEntries(entries);
}
