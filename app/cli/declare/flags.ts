/** Flags that many commands have, and the way from commander's flags to a broker's settings. */
import { InvalidArgumentError } from 'commander';
import { configurationFile, type Flags, loadSettings, type Settings } from '../../settings/index.ts';

/** The flags of every command that talks to a running broker. */
export interface RemoteFlags extends Flags {
  readonly json?: boolean;
  readonly tlsCa?: string;
  /** Only for a command that has the option `FRESH`. */
  readonly fresh?: boolean;
}

/** The flags of a command that has the option `VHOST`. */
export interface VhostFlags extends RemoteFlags {
  readonly vhost: string;
}

export const VHOST = ['--vhost <name>', 'the vhost', '/'] as const;

export const FRESH = [
  '--fresh',
  'ask brokers behind far links now, in place of showing their last figures',
] as const;

/** Commander's parser for a flag that may be given several times. */
export const repeatable = (value: string, before: string[] = []): string[] => [...before, value];

/** As `repeatable`, for a flag whose value may be left out. Commander then gives `true`. */
export const repeatableSwitch = (value: string, before: string[] | true = []): string[] =>
  repeatable(value, before === true ? ['true'] : before);

/** Commander's parser for a flag that takes a whole number. */
export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (word: string) => number {
  return (word) => {
    if (/^\d+$/.test(word) && Number(word) >= least && Number(word) <= most) return Number(word);
    const range = most === Number.MAX_SAFE_INTEGER ? `from ${least}` : `from ${least} to ${most}`;
    throw new InvalidArgumentError(`Give a whole number ${range}.`);
  };
}

/** Gives flags the names of their settings: commander spells `--log-level` as `logLevel`. */
export function flagsOf(options: object): Flags {
  const spelled = (name: string): string => name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  return Object.fromEntries(Object.entries(options).map(([name, value]) => [spelled(name), value]));
}

/** The settings that these flags, the environment and the configuration file give together. */
export function settingsOf(options: object): Promise<Settings> {
  const flags = flagsOf(options);
  return loadSettings({ ...flags, config: configurationFile(flags) }, process.env);
}
