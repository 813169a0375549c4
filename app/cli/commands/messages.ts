/** Declares `oigy publish` and `oigy consume`. */
import type { Command } from 'commander';
import { consume, publish } from '../actions/index.ts';
import { remoteCommand, repeatable, VHOST, wholeNumber } from '../declare/index.ts';

function overAmqp(command: Command): Command {
  return command
    .option(...VHOST)
    .optionsGroup('Reaching the broker:')
    .option('--amqp <host:port>', 'its AMQP port (default: the one that its HTTP API names)')
    .option('--amqps <host:port>', 'its AMQP port over TLS, in place of that')
    .optionsGroup('Options:');
}

export function declareMessages(program: Command): void {
  overAmqp(
    remoteCommand(
      program,
      'publish <routing-key> [body]',
      'publish a message, by default to the queue of that name',
      'oigy publish alarms "pump 3 is dry"',
      'oigy publish line1.photo --exchange amq.topic < photo.jpg',
      'tail -f readings.csv | oigy publish readings --lines',
    ),
  )
    .option('--exchange <name>', 'the exchange (default: the default one)')
    .option('--lines', 'each line of standard input is a message')
    .option('--header <name=value>', 'a header; repeatable', repeatable)
    .option('--content-type <type>', 'such as application/json')
    .option('--priority <n>', 'from 0 to 255', wholeNumber(0, 255))
    .option('--ttl <time>', 'how long it may wait, such as 30s')
    .option('--transient', "it needn't outlive a restart")
    .action(publish('publish'));
  overAmqp(
    remoteCommand(
      program,
      'consume <queue>',
      "print a queue's messages, and acknowledge each once it is written",
      'oigy consume alarms',
      'oigy consume alarms --count 10 --wait 5s --json',
      "oigy consume '#' --exchange oigy.events",
    ),
  )
    .option('--exchange <name>', 'listen to it through a temporary queue; the argument is then a binding key')
    .option('--arg <name=value>', 'an argument of that binding; repeatable', repeatable)
    .option('--count <n>', 'stop after this many', wholeNumber(1))
    .option('--wait <time>', 'stop when none has come for this long, such as 5s')
    .action(consume('consume'));
}
