import { Command, CommanderError, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { messageOf } from '../../runtime/index.ts';
import { type Flags, loadSettings, USUAL_PORTS } from '../settings/index.ts';
import { complain } from './terminal.ts';

type Options = Flags & { readonly logLevel?: string };
/** Each command loads its code when it runs, and resolves with the exit status. */
type Finish = (status: number) => void;

const repeatable = (value: string, before: string[] = []): string[] => [...before, value];

const START_HELP = `
Environment:
  OIGY_KEY                  the federation key, 64 hex digits (default: the one
                            in the data directory, made at the first start)
  OIGY_USER, OIGY_PASSWORD  create the first administrator
  OIGY_NAME, OIGY_JOIN, ... every flag has a variable of its name

Example:
  oigy start --name a --data a
  OIGY_KEY=$(cat a/key) oigy start --name b --data b \\
    --amqp 5673 --listen 7401 --http 15673 --join 127.0.0.1:7400`;

function addStart(program: Command, finish: Finish): void {
  program
    .command('start')
    .description('run a broker')
    .option('--config <file>', 'a TOML file of settings; flags and the environment override it')
    .option('--name <name>', "this broker's name (default: the host name)")
    .option('--data <dir>', 'where it keeps its data (default: oigy-data)')
    .option('--amqp <host:port>', `for AMQP clients (default: 127.0.0.1:${USUAL_PORTS.amqp})`)
    .option('--http <host:port>', `for the HTTP API (default: 127.0.0.1:${USUAL_PORTS.http})`)
    .option(
      '--listen <host:port>',
      `for brokers; repeatable (default: 127.0.0.1:${USUAL_PORTS.listen})`,
      repeatable,
    )
    .option('--join <host:port>', "another broker's --listen address; repeatable", repeatable)
    .option(
      '--advertise <host:port>',
      'where others should dial it; repeatable (default: from --listen)',
      repeatable,
    )
    // Declared before its negation, so that a flag left out doesn't override the file.
    .addOption(new Option('--mdns').hideHelp())
    .option('--no-mdns', "don't look for brokers on the local network")
    .option('--subnet <name>', 'the site that it belongs to (default: default)')
    .option('--zone <name>', 'brokers of one zone may fail together (default: its own)')
    .option('--recovery <mode>', 'proposer or landmark (default: proposer)')
    .option('--proposers <n>', 'how many brokers watch each one (default: 2)')
    .option('--landmark', "make it its subnet's landmark")
    .option('--log-level <level>', 'debug, info, warn, error or silent (default: info)')
    .addHelpText('after', START_HELP)
    .action(async (options: Options) => {
      const settings = await loadSettings({ ...options, 'log-level': options.logLevel }, process.env);
      finish(await (await import('./start.ts')).start(settings));
    });
}

function addRemote(program: Command, usage: string, description: string): Command {
  return program
    .command(usage)
    .description(description)
    .option('--http <host:port>', `the broker's HTTP API (default: 127.0.0.1:${USUAL_PORTS.http})`)
    .option('--config <file>', "take the address and the login from the broker's TOML file")
    .addHelpText('after', '\nLogs in as OIGY_USER with OIGY_PASSWORD, or else as guest.');
}

function describe(path: string, finish: Finish): Command {
  const program = new Command('oigy')
    .description(manifest.description)
    .version(manifest.version)
    .exitOverride()
    .configureOutput({
      outputError: (text) =>
        complain(
          `${text
            .replace(/^error: /, '')
            .trim()
            .replace(/\.$/, '')}; see --help`,
        ),
    });
  addStart(program, finish);
  program
    .command('demo')
    .description('run three brokers, kill one under traffic, and watch the recovery')
    .option('--once', 'exit after the story, with status 1 if a message was lost')
    .action(async ({ once = false }: { once?: boolean }) => {
      finish(await (await import('../demo/demo.ts')).demo(path, once));
    });
  addRemote(program, 'drain', "move a broker's exchanges and queues to other brokers").action(
    async (flags: Flags) => (await import('./remote.ts')).drain(await loadSettings(flags, process.env)),
  );
  addRemote(program, 'forget <name>', 'remove a broker that is gone for good from the federation').action(
    async (name: string, flags: Flags) =>
      (await import('./remote.ts')).forget(await loadSettings(flags, process.env), name),
  );
  return program;
}

/** Runs a command line and resolves with its exit status. `path` is the program's own file. */
export async function run(words: readonly string[], path: string): Promise<number> {
  let status = 0;
  try {
    await describe(path, (given) => {
      status = given;
    }).parseAsync(words, { from: 'user' });
    return status;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode;
    complain(messageOf(error));
    return 1;
  }
}
