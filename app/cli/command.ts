/** What commands are declared with. Each one loads its code when it runs, so keep this file light. */
import type { Command } from 'commander';
import {
  configurationFile,
  type Flags,
  loadSettings,
  type Settings,
  USUAL_PORTS,
} from '../settings/index.ts';
import type { Remote } from './remote.ts';

/** Sets the exit status. A command that throws exits with 1, and one that does neither with 0. */
export type Finish = (status: number) => void;

/** The flags of every command that talks to a running broker. */
export interface RemoteFlags extends Flags {
  readonly json?: boolean;
}

export const repeatable = (value: string, before: string[] = []): string[] => [...before, value];

/** Commander spells `--log-level` as `logLevel`. */
export function settingsOf(options: object): Promise<Settings> {
  const spelled = (name: string): string => name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  const flags = Object.fromEntries(Object.entries(options).map(([name, value]) => [spelled(name), value]));
  return loadSettings({ ...flags, config: configurationFile(flags, process.env) }, process.env);
}

export function examples(...lines: readonly string[]): string {
  return `\nExample${lines.length > 1 ? 's' : ''}:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}

/** Declares a command that talks to a running broker, with the flags that say where that is, and `--json`. */
export function remoteCommand(
  parent: Command,
  usage: string | { readonly usage: string; readonly isDefault: boolean },
  description: string,
  ...exampleLines: readonly string[]
): Command {
  const login = '\nLogs in as OIGY_USER with OIGY_PASSWORD, or else as guest.';
  const command = (
    typeof usage === 'string'
      ? parent.command(usage)
      : parent.command(usage.usage, { isDefault: usage.isDefault })
  )
    .description(description)
    .option('--json', 'print JSON, for programs')
    .optionsGroup('Reaching the broker:')
    .option('--http <host:port>', `the broker's HTTP API (default: 127.0.0.1:${USUAL_PORTS.http})`)
    .option('--https <host:port>', 'its HTTP API over TLS, in place of that')
    .option('--tls-ca <file>', "the authority that signed its certificate (default: Node's own list)")
    .option('--config <file>', "take the address and the login from the broker's file (default: ./oigy.toml)")
    .optionsGroup('Options:');
  return command.addHelpText(
    'after',
    exampleLines.length === 0 ? login : `${login}\n${examples(...exampleLines)}`,
  );
}

/** The broker that a `remoteCommand` was told to talk to. The command's own flags are not taken for settings. */
export async function remoteOf(flags: RemoteFlags & { readonly tlsCa?: string }): Promise<Remote> {
  const { http, https, tlsCa, config } = flags;
  const settings = await settingsOf({ http, https, tlsCa, config });
  const { Remote } = await import('./remote.ts');
  // `--http` says to use that port, also where the file has an HTTPS one.
  return new Remote(http !== undefined && https === undefined ? { ...settings, https: undefined } : settings);
}

/** A path with each name in it percent-encoded: path`/api/queues/${vhost}/${name}`. */
export function path(pieces: TemplateStringsArray, ...names: readonly string[]): string {
  return String.raw({ raw: pieces }, ...names.map(encodeURIComponent));
}
