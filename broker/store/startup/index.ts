/** Opens a data directory: scans its files, replays the journal, and deals with what a crash or damage left. */
export { type Recovered, StartupRecovery } from './recover.ts';
export { JournalReplay } from './replay.ts';
export { scanDirectory } from './scan.ts';
