/**
 * Has certificates made in a thread that ends afterwards. In the broker's own, the libraries would hold 20 MB for
 * good, and loading them would stall the links for long enough that a small box is taken for dead.
 */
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
  return new Promise((resolve, reject) => {
    let pem: string | undefined;
    worker.on('message', (text: string) => {
      pem = text;
    });
    worker.on('error', reject);
    worker.on('exit', () =>
      pem === undefined ? reject(new Error('the thread gave no certificate')) : resolve(pem),
    );
  });
}

/** Resolves with PEM. A program that has bundled oigy again, or that may start no threads, does the work itself. */
export function issue(job: Job): Promise<string> {
  return inWorker(job).catch(async () => (await import('./issue.ts')).perform(job));
}
