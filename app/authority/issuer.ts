/**
 * Runs issue.ts in a short-lived worker thread. In the broker's own thread its libraries would hold 20 MB for good, and
 * loading them would stall the links so long that a small machine is taken for dead.
 */
import { once } from 'node:events';
import type { Job } from './issue.ts';

/** scripts/build.js makes it from worker.ts, beside the folder of chunks that this module is in. */
const WORKER_FILE = '../oigy-issuer.js';

async function inWorker(job: Job): Promise<string> {
  const { Worker } = await import('node:worker_threads');
  const worker = new Worker(new URL(WORKER_FILE, import.meta.url), {
    workerData: job,
    execArgv: [],
    env: {},
  });
  const messages: string[] = [];
  worker.on('message', (pem: string) => messages.push(pem));
  await once(worker, 'exit');
  return messages[0] ?? Promise.reject(new Error('the thread gave no certificate'));
}

/** Resolves with PEM. If no worker can start, as in a program that has bundled oigy again, this thread does the job. */
export function issue(job: Job): Promise<string> {
  return inWorker(job).catch(async () => (await import('./issue.ts')).perform(job));
}
