/** What `oigy consume` does: it prints a queue's messages, and acknowledges each only after it is written. */
import { isUtf8 } from 'node:buffer';
import type { Channel, ConsumeMessage } from 'amqplib';
import { realClock, SetupError } from '../../../runtime/index.ts';
import { durationNamed } from '../../settings/index.ts';
import { AMISS, complain, counted, interrupted, jsonText, printable, written } from '../output/index.ts';
import { type AmqpFlags, overAmqp } from './amqp.ts';
import { tableFrom } from './field-table.ts';

const PREFETCH = 100;
/** The queue for `--exchange`. It is bounded, so that a slow reader loses the oldest messages and fills no disk. */
const TEMPORARY = {
  exclusive: true,
  durable: false,
  arguments: { 'x-max-length-bytes': 64 * 1024 * 1024, 'x-max-length': 100_000 },
};

interface ConsumeFlags extends AmqpFlags {
  readonly exchange?: string;
  readonly arg?: string[];
  readonly count?: number;
  readonly wait?: string;
}

/** A message as JSON, with the field names that the HTTP API uses. */
function jsonOf({ fields, properties, content }: ConsumeMessage): object {
  const spelled = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  const isText = isUtf8(content);
  return {
    exchange: fields.exchange,
    routing_key: fields.routingKey,
    redelivered: fields.redelivered,
    properties: Object.fromEntries(Object.entries(properties).map(([name, value]) => [spelled(name), value])),
    payload: content.toString(isText ? 'utf8' : 'base64'),
    payload_encoding: isText ? 'string' : 'base64',
  };
}

function lineOf(message: ConsumeMessage, flags: ConsumeFlags): string | Buffer {
  if (flags.json) return `${jsonText(jsonOf(message))}\n`;
  if (!process.stdout.isTTY) return Buffer.concat([message.content, Buffer.from('\n')]);
  return `${message.content.toString().split(/\r?\n/).map(printable).join('\n')}\n`;
}

/** Prints until there is a reason to stop, and resolves with how many it printed. */
async function print(
  channel: Channel,
  queue: string,
  waitMs: number | undefined,
  flags: ConsumeFlags,
): Promise<number> {
  const { count = Number.POSITIVE_INFINITY } = flags;
  const prefetch = Math.min(count, PREFETCH);
  const arrived: (ConsumeMessage | null)[] = [];
  let [printed, isStopped, wake] = [0, false, (): void => {}];
  let unacknowledged: ConsumeMessage | undefined;
  const stop = (): void => {
    isStopped = true;
    wake();
  };
  void interrupted().then(stop);
  await channel.prefetch(prefetch);
  const { consumerTag } = await channel.consume(queue, (message) => {
    arrived.push(message);
    wake();
  });
  try {
    while (printed < count && !isStopped) {
      const message = arrived.shift();
      if (message === null) throw new SetupError(`${queue} was deleted, or may no longer be read`);
      if (message === undefined) {
        const timer = waitMs === undefined ? undefined : realClock.after(waitMs, stop);
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
        timer?.cancel();
        continue;
      }
      await written(lineOf(message, flags));
      // Each ack lets the broker send one more. A message beyond `--count` would go back flagged as redelivered, so the
      // last acks wait until the consumer is cancelled.
      if (++printed + prefetch <= count) channel.ack(message);
      else unacknowledged = message;
    }
    return printed;
  } finally {
    await channel.cancel(consumerTag);
    if (unacknowledged !== undefined) channel.ack(unacknowledged, true);
    await channel.close();
  }
}

export async function consume(name: string, flags: ConsumeFlags): Promise<number> {
  const { exchange, count, wait } = flags;
  if (exchange === undefined && flags.arg !== undefined)
    throw new SetupError('--arg is for the binding to --exchange');
  const waitMs = wait === undefined ? undefined : durationNamed('--wait', wait);
  const printed = await overAmqp(flags, 'oigy consume', async ({ connection, watch }) => {
    const channel = watch(await connection.createChannel());
    if (exchange === undefined) return print(channel, name, waitMs, flags);
    const { queue } = await channel.assertQueue('', TEMPORARY);
    await channel.bindQueue(queue, exchange, name, tableFrom('--arg', flags.arg));
    return print(channel, queue, waitMs, flags);
  });
  if (count === undefined || printed === count) return 0;
  complain(`got ${counted(printed, 'message')} of ${count}`);
  return AMISS;
}
