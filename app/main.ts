#!/usr/bin/env node
import { fileURLToPath } from 'node:url';
import { run } from './cli/program.ts';

const LAST_LOG_LINES_MS = 2000;
const RUNS_A_BROKER = ['start', 'join'];

const outputs = [process.stdout, process.stderr];
// A reader that went away is no reason for a broker to stop.
for (const output of outputs) output.on('error', () => undefined);

const words = process.argv.slice(2);
const status = await run(words, fileURLToPath(import.meta.url));

// A broker must stop even if nobody reads its log. Any other command's output is its result, however slow the reader.
if (RUNS_A_BROKER.includes(words[0] ?? '')) setTimeout(() => process.exit(status), LAST_LOG_LINES_MS);
await Promise.all(outputs.map((output) => new Promise((resolve) => output.write('', resolve))));
// Libraries' timers would keep the process a while.
process.exit(status);
