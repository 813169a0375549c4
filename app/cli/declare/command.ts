/** Builds commander's commands in the way that all of oigy's share: common flags, examples and lazy actions. */
import { type Command, CommanderError } from 'commander';
import { SetupError } from '../../../runtime/index.ts';
import { closest, USUAL_PORTS } from '../../settings/index.ts';

/** The code of a command. It resolves with the exit status, or with nothing for 0. If it throws, the status is 1. */
type Action = (...args: never[]) => Promise<number | void>;
type ActionName<Module> = {
  [Name in keyof Module]: Module[Name] extends Action ? Name : never;
}[keyof Module];

/**
 * Makes actions for commander from a module's functions, and loads the module only when one of them runs. The function
 * that is named gets the `leading` values, then the command's operands, then its flags.
 */
export function actionsOf<Module>(
  load: () => Promise<Module>,
): (name: ActionName<Module>, ...leading: unknown[]) => (...args: unknown[]) => Promise<void> {
  return (name, ...leading) =>
    async (...args) => {
      // Commander's last argument is the command itself.
      const status = await ((await load())[name] as Action)(
        ...([...leading, ...args.slice(0, -1)] as never[]),
      );
      if (status) throw new CommanderError(status, 'oigy.status', `exit status ${status}`);
    };
}

/** Formats example command lines for the end of a command's help. */
export function examples(...lines: readonly string[]): string {
  return `\nExample${lines.length > 1 ? 's' : ''}:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}

/** Declares a command that talks to a running broker, with the flags that say where that is, and `--json`. */
export function remoteCommand(
  parent: Command,
  usage: string,
  description: string,
  ...exampleLines: readonly string[]
): Command {
  const login = '\nLogs in as OIGY_USER with OIGY_PASSWORD, or else as guest.';
  return parent
    .command(usage, { isDefault: usage === 'list' })
    .description(description)
    .option('--json', 'print JSON, for programs')
    .optionsGroup('Reaching the broker:')
    .option('--https <host:port>', `the broker's HTTP API over TLS (usual port: ${USUAL_PORTS.https})`)
    .option('--tls-ca <file>', 'the authority that signed its certificate, as oigy ca prints it there')
    .option('--http <host:port>', `its API without encryption (default: 127.0.0.1:${USUAL_PORTS.http})`)
    .option('--config <file>', "take the address and the login from the broker's file (default: ./oigy.toml)")
    .optionsGroup('Options:')
    .addHelpText('after', exampleLines.length === 0 ? login : `${login}\n${examples(...exampleLines)}`);
}

/** Declares a command that only holds subcommands, such as `oigy queues`. */
export function parentCommand(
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

/** Declares `list`, the subcommand that runs when none is named. A misspelt one lands here too, and is refused. */
export function listCommand(parent: Command, description: string): Command {
  return remoteCommand(parent, 'list', description)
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
