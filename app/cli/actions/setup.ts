/** What `oigy init`, `invite`, `join`, `ca`, `doctor` and `demo` do. Most only load the folder that does the work. */
import { isLoopback, SetupError } from '../../../runtime/index.ts';
import type { Feature } from '../../feature/index.ts';
import { durationNamed } from '../../settings/index.ts';
import { flagsOf, type RemoteFlags, settingsOf } from '../declare/index.ts';
import { durationText, printable, say, show, showTable } from '../output/index.ts';
import { loadTrust, remoteOf } from '../remote/index.ts';

const FINDING_STYLES = { ok: 'green', note: 'yellow', problem: 'red' } as const;

export async function init(flags: RemoteFlags): Promise<void> {
  await (await import('../../setup/init.ts')).init(flagsOf(flags));
}

export async function invite(flags: RemoteFlags & { readonly valid?: string }): Promise<void> {
  const body = flags.valid === undefined ? {} : { valid_ms: durationNamed('--valid', flags.valid) };
  const remote = await remoteOf(flags);
  const invitation = await remote.call<{ token: string; valid_ms: number }>('POST', '/api/invitations', body);
  const { token } = invitation;
  show(flags, invitation, () => {
    const hosts = token.replace(/.*@|:\d+(?=,|$)|[[\]]/g, '').split(',');
    const where = hosts.every(isLoopback)
      ? 'here, as this broker listens only on loopback'
      : 'on the next machine';
    // The token alone is on standard output, for scripts.
    process.stderr.write(
      `Within ${durationText(invitation.valid_ms)}, run "oigy join TOKEN" once, ${where}:\n`,
    );
    say(printable(token));
  });
}

/** Other users of a machine can read a command line, so `-` takes the token from standard input. */
async function tokenIn(words: readonly string[]): Promise<string> {
  if (words.join('') === '-') {
    const { createInterface } = await import('node:readline');
    for await (const line of createInterface({ input: process.stdin })) if (line.trim() !== '') return line;
    return '';
  }
  // This process goes on to run the broker, and `ps` must not show the token all that time.
  process.title = 'oigy join';
  return words.join('');
}

export async function join(
  features: readonly Feature[],
  words: string[],
  flags: RemoteFlags & { readonly start: boolean },
): Promise<number> {
  const settings = await (await import('../../setup/join.ts')).join(await tokenIn(words), flagsOf(flags));
  return flags.start ? (await import('../start/index.ts')).runBroker(settings, features) : 0;
}

export async function printAuthority(flags: { readonly json?: boolean }): Promise<void> {
  const { data } = await settingsOf(flags);
  const certificate = await (await loadTrust()).federationAuthority(data);
  if (certificate === undefined)
    throw new SetupError(
      `there is no certificate authority in ${data}: run this beside the oigy.toml of a broker that oigy init or oigy join has set up, or that has run with --amqps or --https`,
    );
  show(flags, { certificate }, () => say(certificate.trimEnd()));
}

export async function doctor(peers: string[], flags: RemoteFlags): Promise<number> {
  const { diagnose } = await import('../../doctor/index.ts');
  const findings = await diagnose(await settingsOf(flags), await remoteOf(flags), peers);
  showTable(
    flags,
    findings,
    {
      result: ({ level }) => ({ text: level, style: FINDING_STYLES[level] }),
      about: ({ subject }) => subject,
      finding: ({ text }) => text,
    },
    '',
  );
  return findings.some(({ level }) => level === 'problem') ? 1 : 0;
}

export async function demo(path: string, { once = false }): Promise<number> {
  return (await import('../../demo/index.ts')).demo(path, once);
}
