/**
 * `oigy bench everyday`: workloads as applications write them, through ordinary client libraries, on oigy and its
 * rivals in turns. workloads.ts lists them, trial.ts measures one on one set of brokers, and verdict.ts compares.
 */
export { everyday } from './study.ts';
