/**
 * Benchmarks and the simulator. In `oigy bench`, scenario/ reads what is to happen, run/ makes it happen to one of the
 * targets/, generator/ supplies the load, and report/ presents the result. studies/, everyday/ and sites/ are
 * benchmarks written as code. cluster/ and rabbitmq/ start real processes, load/ has the ledger and ordinary clients,
 * and sim/ is the simulator.
 */
export { type BrokerProcess, Cluster } from './cluster/index.ts';
export type { BenchFeature, Benchmarks } from './features.ts';
export * from './load/index.ts';
export type { Options } from './options.ts';
export { waitFor } from './wait.ts';

/** Loads the code of `oigy bench`, which the demo doesn't need. */
export const loadCommand = (): Promise<typeof import('./command.ts')> => import('./command.ts');
