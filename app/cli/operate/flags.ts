import { type Command, InvalidArgumentError } from 'commander';
import { SetupError } from '../../../runtime/index.ts';
import { closest } from '../../settings/index.ts';
import { examples, type RemoteFlags, remoteCommand } from '../command.ts';

/** The exit status of a command that did its work, and found or left something amiss. */
export const AMISS = 2;

export interface VhostFlags extends RemoteFlags {
  readonly vhost: string;
}

export const VHOST = ['--vhost <name>', 'the vhost', '/'] as const;
export const ANY_VHOST = ['--vhost <name>', 'only this vhost'] as const;

/** A command with commands of its own. */
export function family(
  program: Command,
  name: string,
  description: string,
  ...exampleLines: string[]
): Command {
  return program
    .command(name)
    .description(description)
    .addHelpText('after', examples(...exampleLines));
}

/** What a family does when no command is named. A misspelt one would come here too. */
export function listCommand(parent: Command, description: string): Command {
  return remoteCommand(parent, { usage: 'list', isDefault: true }, description)
    .allowExcessArguments()
    .hook('preAction', (_, { args: [word] }) => {
      if (word === undefined) return;
      const names = parent.commands.map((command) => command.name());
      const meant = closest(word, names);
      const advice =
        meant === undefined
          ? `give one of ${names.join(', ')}`
          : `write ${meant} right after ${parent.name()}`;
      throw new SetupError(`unexpected word ${word}: ${advice}`);
    });
}

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (word: string) => number {
  return (word) => {
    if (/^\d+$/.test(word) && Number(word) >= least && Number(word) <= most) return Number(word);
    const range = most === Number.MAX_SAFE_INTEGER ? `from ${least}` : `from ${least} to ${most}`;
    throw new InvalidArgumentError(`Give a whole number ${range}.`);
  };
}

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
