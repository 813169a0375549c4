import { overSlowLinks, underFullLoad } from './false-alarms.ts';
import { idle, startUp } from './idle.ts';
import { islandFor } from './island.ts';
import { manyQueuesAfter } from './many-queues.ts';
import { pauseAfter } from './pause.ts';
import type { Trial } from './trial.ts';

export interface Measurement {
  readonly trial: Trial;
  /** How often it runs in each mode, unless told otherwise. */
  readonly runs: number;
  /** It takes `minutes`, so it runs only if it is named. */
  readonly long?: true;
}

const BACKLOG = 100_000;

export const MEASUREMENTS: ReadonlyMap<string, Measurement> = new Map<string, Measurement>([
  ['kill', { trial: pauseAfter('kill', 0), runs: 3 }],
  ['freeze', { trial: pauseAfter('freeze', 0), runs: 3 }],
  ['cut', { trial: pauseAfter('cut', 0), runs: 3 }],
  ['kill-backlog', { trial: pauseAfter('kill', BACKLOG), runs: 3 }],
  ['freeze-backlog', { trial: pauseAfter('freeze', BACKLOG), runs: 3 }],
  ['cut-backlog', { trial: pauseAfter('cut', BACKLOG), runs: 3 }],
  ['kill-queues', { trial: manyQueuesAfter('kill', 1000), runs: 3 }],
  ['freeze-queues', { trial: manyQueuesAfter('freeze', 1000), runs: 3 }],
  ['island', { trial: islandFor(15_000), runs: 2 }],
  ['idle', { trial: idle, runs: 1 }],
  ['start', { trial: startUp, runs: 3 }],
  ['load', { trial: underFullLoad, runs: 1, long: true }],
  ['delay', { trial: overSlowLinks, runs: 1, long: true }],
]);
