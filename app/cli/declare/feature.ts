import type { Command } from 'commander';

/** The headings of `oigy --help` under which a feature's command may appear. */
export const HELP_GROUPS = { looking: 'Looking:', working: 'Working with queues and messages:' } as const;

/** What a feature adds to the command line. */
export interface FeatureCommands {
  /** Adds commands to the program. They are listed under `HELP_GROUPS.working`, unless they call `helpGroup`. */
  declare(program: Command): void;
  /** Asks the broker's HTTP API for the feature's own reasons why `oigy status` should say "degraded". */
  problems?(api: {
    get<Answer>(route: string): Promise<Answer>;
  }): Promise<{ kind: string; detail: string }[]>;
}
