/** `rotate-key` and `shut-out`. */
import type { Command } from 'commander';
import { type RemoteFlags, remoteCommand, remoteOf } from './command.ts';
import { show } from './output.ts';
import { printable, say } from './terminal.ts';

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
  const rotation = await (await remoteOf(flags)).call<Rotation>('POST', route, body);
  show(flags, rotation, () => linesOf(rotation).forEach((line) => say(printable(line))));
}

export function registerKeys(program: Command): void {
  remoteCommand(
    program,
    'rotate-key',
    'replace the federation key on every broker, without a pause',
    'oigy rotate-key',
  ).action((flags: RemoteFlags) => rotate(flags, '/api/rotate-key', {}));
  remoteCommand(
    program,
    'shut-out <name...>',
    'remove a stolen broker, and replace the key that it knows',
    'oigy shut-out pump-3',
  ).action((names: string[], flags: RemoteFlags) => rotate(flags, '/api/shut-out', { names }));
}
