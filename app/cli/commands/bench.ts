/** Declares `oigy bench`. `path` is the program's own file, which the benchmark starts its brokers from. */
import { type Command, Option } from 'commander';
import type { Feature } from '../../feature/index.ts';
import { bench } from '../actions/index.ts';
import { examples, repeatable } from '../declare/index.ts';

export function declareBench(program: Command, path: string, features: readonly Feature[]): void {
  program
    .command('bench')
    .description('run a benchmark with faults; the status is 1 if a message is lost')
    .argument('[scenario]', 'a built-in scenario, or a TOML file')
    .argument('[variants...]', 'the variants or cases to run, as with --only')
    .option('--list', 'list the built-in scenarios')
    .option('--show <name>', 'print a built-in scenario, to read or to start your own from')
    .option('--only <names>', 'run only these variants, with commas between them', repeatable)
    .option('--runs <n>', 'repeat each run, and report medians (default: 1)')
    .option('--duration <time>', "how long each run lasts, such as 30s or 5m (default: the scenario's)")
    .option('--seed <n>', "the seed of random faults and of the simulator (default: the scenario's)")
    .option(
      '--set <name=value>',
      'a setting for every broker, such as recovery=landmark; repeatable',
      repeatable,
    )
    .option('--url <amqp-url>', 'load this broker, and start none; repeatable', repeatable)
    .addOption(new Option('--against <broker>', 'also run it on a local RabbitMQ').choices(['rabbitmq']))
    .addOption(
      new Option('--simulate', 'run it in the simulator, on virtual time').conflicts([
        'url',
        'against',
        'node',
      ]),
    )
    .option('--node <file>', 'the Node that runs the brokers (default: this one)')
    .option(
      '--upgrade-from <file>',
      "for sites: an earlier version's oigy.js, for the case upgrade to begin with",
    )
    .addOption(new Option('--brokers <n>', 'for everyday: only on this many brokers').choices(['1', '3']))
    .option('--cold', 'for everyday: measure seconds 2 to 5 of new brokers')
    .option('--baseline <file>', "for everyday: also run it on another build's oigy.js")
    .option('--profile <directory>', "for everyday: write CPU profiles of oigy's brokers there")
    .option('--json', 'print JSON, for programs')
    .option('--html <file>', 'write a report with plots')
    .option('--verbose', "also print the brokers' logs")
    .addOption(new Option('--generator').hideHelp())
    .addHelpText(
      'after',
      examples(
        'oigy bench failover --html report.html',
        'oigy bench throughput --only persistent --against rabbitmq',
        'oigy bench everyday rpc confirm-1 --against rabbitmq',
        'oigy bench sites idle reading --duration 1m',
        'oigy bench --show disaster > mine.toml && oigy bench mine.toml',
      ),
    )
    .action(bench('bench', path, features));
}
