#!/usr/bin/env node
import { fileURLToPath } from 'node:url';
import { run } from './cli/program.ts';

const LAST_WRITES_MS = 2000;

const outputs = [process.stdout, process.stderr];
// A reader that went away is no reason for a broker to stop.
for (const output of outputs) output.on('error', () => undefined);

const status = await run(process.argv.slice(2), fileURLToPath(import.meta.url));

// Exits once the output is written, or if nobody reads it. Libraries' timers would keep the process a while.
setTimeout(() => process.exit(status), LAST_WRITES_MS);
await Promise.all(outputs.map((output) => new Promise((resolve) => output.write('', resolve))));
process.exit(status);
