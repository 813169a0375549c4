#!/usr/bin/env node
import { fileURLToPath } from 'node:url';
import * as features from '../features/index.ts';
import { run } from './cli/index.ts';
import { complain, failureToSay } from './cli/output/index.ts';

const LAST_LOG_LINES_MS = 2000;
const RUNS_A_BROKER = ['start', 'join'];

const flushed = (output: NodeJS.WriteStream): Promise<unknown> =>
  new Promise((resolve) => output.write('', resolve));

// A reader that went away is no reason for a broker to stop.
for (const output of [process.stdout, process.stderr]) output.on('error', () => undefined);

const words = process.argv.slice(2);
const status = await run(words, fileURLToPath(import.meta.url), Object.values(features));

// A broker must stop even if nobody reads its log. Any other command's output is its result, however slow the reader.
const isBroker = RUNS_A_BROKER.includes(words[0] ?? '');
if (isBroker) setTimeout(() => process.exit(status), LAST_LOG_LINES_MS);
await flushed(process.stdout);
const failure = isBroker || status === 1 ? undefined : failureToSay();
if (failure !== undefined) complain(failure.message);
await flushed(process.stderr);
// Libraries' timers would keep the process a while.
process.exit(failure === undefined ? status : 1);
