/** What `oigy drain`, `forget`, `rotate-key` and `shut-out` do, through a broker's HTTP API. */
import type { QueueName } from '../../http/api/index.ts';
import type { RemoteFlags } from '../declare/index.ts';
import { printable, say, show, tell } from '../output/index.ts';
import { ask, path } from '../remote/index.ts';

export async function drain(flags: RemoteFlags): Promise<void> {
  const { name } = await ask<{ name: string }>(flags, 'PUT', '/api/drain');
  tell(
    flags,
    { name },
    `${name} is drained, and takes no exchanges or queues from others until it restarts.`,
  );
}

export async function forget(name: string, flags: RemoteFlags & { readonly force?: boolean }): Promise<void> {
  const route = path`/api/nodes/${name}` + (flags.force ? '?force=true' : '');
  const answer = await ask<{ given_up: QueueName[] } | undefined>(flags, 'DELETE', route).catch(
    (error: unknown) => {
      if (error instanceof Error) error.message = error.message.replace(/force=true$/, '--force');
      throw error;
    },
  );
  const givenUp = answer?.given_up ?? [];
  const queues = givenUp.map((queue) => `'${queue.name}' in ${queue.vhost}`).join(', ');
  const loss = queues === '' ? '' : ` The messages that only it had are given up: those of ${queues}.`;
  tell(
    flags,
    { name, given_up: answer?.given_up },
    `${name} is no longer a member of the federation.${loss}`,
  );
}

type Rotation = Readonly<Record<'told' | 'away' | 'shut_out', readonly string[]>>;

function linesOf({ told, away, shut_out: shutOut }: Rotation): string[] {
  const [out, absent] = [shutOut.join(', '), away.join(', ')];
  return [
    `A new federation key is in force on ${told.join(', ')}.`,
    absent && `Out of reach, and given it on return: ${absent}.`,
    out && `Shut out: ${out}. Shut out any broker above that you don't know, too.`,
    out && absent && `Until then, ${out} can still link to ${absent}.`,
    out && "Now change the passwords: a broker has every user's hash, and perhaps a login in its file.",
    out &&
      `Give clients the new authority that "oigy ca" prints. They still connect with the old, but ${out} can pose as any broker to them.`,
  ].filter((line) => line !== '');
}

async function rotate(flags: RemoteFlags, route: string, body: object): Promise<void> {
  const rotation = await ask<Rotation>(flags, 'POST', route, body);
  show(flags, rotation, () => linesOf(rotation).forEach((line) => say(printable(line))));
}

export const rotateKey = (flags: RemoteFlags): Promise<void> => rotate(flags, '/api/rotate-key', {});
export const shutOut = (names: string[], flags: RemoteFlags): Promise<void> =>
  rotate(flags, '/api/shut-out', { names });
