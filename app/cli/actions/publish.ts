/** What `oigy publish` does: it sends one message, or one for each line of input, and waits for the confirms. */
import type { ConfirmChannel, Options } from 'amqplib';
import { SetupError } from '../../../runtime/index.ts';
import { durationNamed } from '../../settings/index.ts';
import { linesOf, readAll } from '../input/index.ts';
import { complain, counted, tell } from '../output/index.ts';
import { type AmqpFlags, overAmqp } from './amqp.ts';
import { tableFrom } from './field-table.ts';

const LARGEST_BODY_BYTES = 16 * 1024 * 1024;
const MOST_UNCONFIRMED = 1000;
const MOST_UNCONFIRMED_BYTES = 8 * 1024 * 1024;
const CONFIRM_TIMEOUT_MS = 60_000;

interface PublishFlags extends AmqpFlags {
  readonly exchange?: string;
  readonly lines?: boolean;
  readonly header?: string[];
  readonly contentType?: string;
  readonly priority?: number;
  readonly ttl?: string;
  readonly transient?: boolean;
}

function optionsOf({ header, contentType, priority, ttl, transient }: PublishFlags): Options.Publish {
  return {
    mandatory: true,
    persistent: !transient,
    headers: tableFrom('--header', header),
    ...(contentType !== undefined && { contentType }),
    ...(priority !== undefined && { priority }),
    ...(ttl !== undefined && { expiration: durationNamed('--ttl', ttl) }),
  };
}

async function bodiesOf(
  body: string | undefined,
  flags: PublishFlags,
): Promise<Iterable<Buffer> | AsyncIterable<Buffer>> {
  if (body !== undefined && flags.lines)
    throw new SetupError('--lines reads standard input: leave out the body');
  if (body !== undefined) return [Buffer.from(body)];
  if (flags.lines) return linesOf(process.stdin, LARGEST_BODY_BYTES);
  if (process.stdin.isTTY) throw new SetupError('give the body after the routing key, or on standard input');
  return [await readAll(process.stdin, 'the body', LARGEST_BODY_BYTES)];
}

/** Publishes without waiting for each confirm, up to a limit, and counts the returned and the refused messages. */
class ConfirmWindow {
  sent = 0;
  unroutable = 0;
  refused = 0;
  private unconfirmed = 0;
  private unconfirmedBytes = 0;
  private onConfirm = (): void => {};

  constructor(private readonly channel: ConfirmChannel) {
    channel.on('return', () => this.unroutable++);
  }

  async send(exchange: string, key: string, body: Buffer, options: Options.Publish): Promise<void> {
    this.sent++;
    this.unconfirmed++;
    this.unconfirmedBytes += body.length;
    this.channel.publish(exchange, key, body, options, (refusal: unknown) => {
      if (refusal) this.refused++;
      this.unconfirmed--;
      this.unconfirmedBytes -= body.length;
      this.onConfirm();
    });
    while (this.unconfirmed >= MOST_UNCONFIRMED || this.unconfirmedBytes >= MOST_UNCONFIRMED_BYTES)
      await this.confirm();
  }

  async finish(): Promise<void> {
    while (this.unconfirmed > 0) await this.confirm();
  }

  private confirm(): Promise<void> {
    return new Promise((resolve, reject) => {
      const late = `no confirm came for ${CONFIRM_TIMEOUT_MS / 1000} s: ${counted(this.unconfirmed, 'message')} may or may not arrive`;
      const timer = setTimeout(() => reject(new SetupError(late)), CONFIRM_TIMEOUT_MS);
      this.onConfirm = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }
}

export async function publish(key: string, body: string | undefined, flags: PublishFlags): Promise<void> {
  const { exchange = '' } = flags;
  const options = optionsOf(flags);
  const bodies = await bodiesOf(body, flags);
  const { sent, unroutable, refused } = await overAmqp(
    flags,
    'oigy publish',
    async ({ connection, watch }) => {
      connection.on('blocked', (reason: string) => complain(`waiting, as the broker is ${reason}`));
      const window = new ConfirmWindow(watch(await connection.createConfirmChannel()));
      for await (const each of bodies) await window.send(exchange, key, each, options);
      await window.finish();
      return window;
    },
  );
  const share = (count: number): string => (sent === 1 ? 'the message' : `${count} of ${sent} messages`);
  const cause = exchange === '' ? `there is no queue ${key}` : `no binding of ${exchange} matches`;
  if (unroutable > 0) throw new SetupError(`${share(unroutable)} reached no queue: ${cause}`);
  if (refused > 0) throw new SetupError(`a queue refused ${share(refused)}: it is full, or was deleted`);
  tell(flags, { confirmed: sent }, `${counted(sent, 'message')} confirmed.`);
}
