/** The entry of the worker thread that issuer.ts starts. It makes one certificate, posts it and ends. */
import { parentPort, workerData } from 'node:worker_threads';
import { type Job, perform } from './issue.ts';

parentPort?.postMessage(await perform(workerData as Job));
