/** What commands are declared with. Each one loads its code when it runs, so keep this file light. */
import type { Command } from 'commander';
import {
  configurationFile,
  type Flags,
  isWildcard,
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
export function flagsOf(options: object): Flags {
  const spelled = (name: string): string => name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  return Object.fromEntries(Object.entries(options).map(([name, value]) => [spelled(name), value]));
}

export function settingsOf(options: object): Promise<Settings> {
  const flags = flagsOf(options);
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
    .option('--https <host:port>', `the broker's HTTP API over TLS (usual port: ${USUAL_PORTS.https})`)
    .option('--tls-ca <file>', 'the authority that signed its certificate, as oigy ca prints it there')
    .option('--http <host:port>', `its API without encryption (default: 127.0.0.1:${USUAL_PORTS.http})`)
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
  // `--http` says to use that port, also where the file has an HTTPS one. So does OIGY_HTTP where it names a broker
  // and the file says only where its own listens: a command must not act on another broker than it was told to.
  const { OIGY_HTTP, OIGY_HTTPS } = process.env;
  const isNamed =
    Boolean(OIGY_HTTP) &&
    !OIGY_HTTPS &&
    !isWildcard(settings.http.host) &&
    isWildcard(settings.https?.host ?? '');
  const isPlain = https === undefined && (http !== undefined || isNamed);
  return new Remote(isPlain ? { ...settings, https: undefined } : settings);
}

/** A path with each name in it percent-encoded: path`/api/queues/${vhost}/${name}`. */
export function path(pieces: TemplateStringsArray, ...names: readonly string[]): string {
  return String.raw({ raw: pieces }, ...names.map(encodeURIComponent));
}
