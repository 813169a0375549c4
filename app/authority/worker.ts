/** The thread that issuer.ts starts. */
import { parentPort, workerData } from 'node:worker_threads';
import { type Job, perform } from './issue.ts';

parentPort?.postMessage(await perform(workerData as Job));
