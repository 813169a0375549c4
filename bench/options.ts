/** The options of `oigy bench`, and the two helpers that act on them for scenarios and studies alike. */
import { messageOf, SetupError } from '../runtime/index.ts';
import { Progress, type Screen, titleOf } from './report/index.ts';
import { type RunResult, runVariant } from './run/index.ts';
import type { Overrides, Variant } from './scenario/index.ts';
import type { SimFeature } from './sim/index.ts';
import type { Programs, Target } from './targets/index.ts';

export interface Options extends Programs, Overrides {
  /** The features that simulated brokers run with. */
  readonly features: readonly SimFeature[];
  /** The variants or rows to run. Empty: all. */
  readonly only: readonly string[];
  readonly runs: number | undefined;
  readonly urls: readonly string[];
  readonly againstRabbitMq: boolean;
  readonly simulate: boolean;
  /** The `oigy` of an earlier version, for the case `upgrade` of `sites`. */
  readonly upgradeFrom?: string | undefined;
  /** For `everyday`: the only number of brokers to measure, and whether each workload gets new ones. */
  readonly brokers?: number | undefined;
  readonly cold?: boolean | undefined;
  /** For `everyday`: another build's `oigy` to compare with, and the directory for CPU profiles. */
  readonly baseline?: string | undefined;
  readonly profile?: string | undefined;
  /** Where progress is shown. */
  readonly screen: Screen;
  /** Rejects when the user interrupts the command. */
  readonly stop?: Promise<never> | undefined;
}

/** The items that `--only` names, in their own order. Throws if it names one that doesn't exist. */
export function chosen<Item extends { readonly name: string }>(
  items: readonly Item[],
  only: readonly string[],
): Item[] {
  const names = [...new Set(items.map(({ name }) => name))];
  const unknown = only.find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw new SetupError(
      `--only ${unknown} names nothing: ${names.join('') === '' ? 'this scenario has no variants' : `choose from ${names.join(', ')}`}`,
    );
  return items.filter(({ name }) => only.length === 0 || only.includes(name));
}

export async function runWithProgress(
  variant: Variant,
  target: Target,
  options: Options,
  note = '',
): Promise<RunResult> {
  const title = titleOf({ variant: variant.name, target: target.name });
  options.screen.write(`${title}${note}\n`);
  try {
    return await runVariant(variant, target, new Progress(options.screen, variant.durationMs), options.stop);
  } catch (error) {
    throw new Error(`${title}: ${messageOf(error)}`, { cause: error });
  }
}
