import type { Clock } from './clock.ts';
import type { Random } from './random.ts';
import type { Scrypt } from './scrypt.ts';

type LogLine = (fields: Record<string, unknown>, text: string) => void;

/** The part of pino that brokers use. Text is constant; what users or peers wrote goes in the fields. */
export interface Log {
  readonly debug: LogLine;
  readonly info: LogLine;
  readonly warn: LogLine;
  readonly error: LogLine;
}

const ignore: LogLine = () => {};

export const silentLog: Log = { debug: ignore, info: ignore, warn: ignore, error: ignore };

/** What a part gets from outside in place of globals. The simulator passes in virtual versions of all. */
export interface Runtime {
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Log;
  /** Replaces `Date.now`, for the dates that are written into messages. */
  readonly wallClock?: () => number;
  /** Left out, passwords are hashed in this process. */
  readonly scrypt?: Scrypt | undefined;
}
