/** What launcher/ runs as `oigy`: the command line with the built-in features. Then it flushes the output and exits. */
import { fileURLToPath } from 'node:url';
import * as features from '../features/index.ts';
import { run } from './cli/index.ts';
import { complain, failureToSay } from './cli/output/index.ts';

/** The program's own file, beside the folder of chunks that this module is in. */
const LAUNCHER = '../oigy.js';
const LAST_LOG_LINES_MS = 2000;
const RUNS_A_BROKER = ['start', 'join'];

const flushed = (output: NodeJS.WriteStream): Promise<unknown> =>
  new Promise((resolve) => output.write('', resolve));

// Ignore write errors such as EPIPE: a broker must keep running when the reader of its log goes away.
for (const output of [process.stdout, process.stderr]) output.on('error', () => undefined);

const words = process.argv.slice(2);
const status = await run(words, fileURLToPath(new URL(LAUNCHER, import.meta.url)), Object.values(features));

// A broker must exit even if nobody reads its log. Any other command's output is its result, so it waits for a slow
// reader.
const isBroker = RUNS_A_BROKER.includes(words[0] ?? '');
if (isBroker) setTimeout(() => process.exit(status), LAST_LOG_LINES_MS);
await flushed(process.stdout);
const failure = isBroker || status === 1 ? undefined : failureToSay();
if (failure !== undefined) complain(failure.message);
await flushed(process.stderr);
// Exit explicitly, since timers that libraries have left behind would keep the process alive for a while.
process.exit(failure === undefined ? status : 1);
