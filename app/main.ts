#!/usr/bin/env node
import { fileURLToPath } from 'node:url';
import { run } from './cli/program.ts';

const LAST_WRITES_MS = 2000;

process.exitCode = await run(process.argv.slice(2), fileURLToPath(import.meta.url));
// The process ends by itself once its output is written, unless a socket or a disk hangs.
setTimeout(() => process.exit(), LAST_WRITES_MS).unref();
