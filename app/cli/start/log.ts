/** The log of `oigy start`, written with pino. */
import pino from 'pino';
import type { Log } from '../../../runtime/index.ts';
import type { Settings } from '../../settings/index.ts';
import { paint, printable } from '../output/index.ts';

/** If nobody reads the log, lines beyond this are dropped: a stuck reader must not stop the broker. */
const UNREAD_BYTES = 4 * 1024 * 1024;
const COLOURS = { debug: 'gray', info: 'green', warn: 'yellow', error: 'red' } as const;

type Entry = { level: keyof typeof COLOURS; time: string; msg: string } & Record<string, unknown>;

function shown(value: unknown): string {
  const isFlatList = Array.isArray(value) && value.every((item) => typeof item !== 'object');
  const plain: unknown = isFlatList ? value.join(',') : value;
  return printable(typeof plain === 'string' && /^[^\s"]+$/.test(plain) ? plain : JSON.stringify(plain));
}

/** Turns one of pino's JSON lines into a coloured line for people. */
export function readable(line: string): string {
  const { level, time, msg, ...fields } = JSON.parse(line) as Entry;
  return [
    paint('gray', new Date(time).toTimeString().slice(0, 8) + time.slice(19, 23)),
    paint(COLOURS[level], level.padEnd(5)),
    printable(msg),
    ...Object.entries(fields).map(([name, value]) => paint('gray', `${name}=`) + shown(value)),
  ].join(' ');
}

/** Logs to standard output: JSON lines when it is piped, and readable ones on a terminal. */
export function createLog(level: Settings['log-level']): Log {
  const options: pino.LoggerOptions = {
    level,
    base: null,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label) => ({ level: label }) },
    serializers: { error: pino.stdSerializers.err, err: pino.stdSerializers.err },
  };
  const logger = pino(options, {
    write(line) {
      if (process.stdout.writableLength > UNREAD_BYTES) return;
      process.stdout.write(process.stdout.isTTY ? `${readable(line)}\n` : line);
    },
  });
  return {
    debug: (fields, text) => logger.debug(fields, text),
    info: (fields, text) => logger.info(fields, text),
    warn: (fields, text) => logger.warn(fields, text),
    error: (fields, text) => logger.error(fields, text),
  };
}
