/** Helpers for the studies that measure one real broker, which features bring. */
import { stringify } from 'smol-toml';
import { SetupError } from '../../runtime/index.ts';
import { type BrokerProcess, Cluster } from '../cluster/index.ts';
import type { Options } from '../options.ts';
import { usageOf } from '../run/index.ts';
import { checkOverrides } from '../scenario/index.ts';
import { unlessStopped } from '../wait.ts';

export function checkSingleBrokerOptions(study: string, options: Options): void {
  if (options.simulate || options.againstRabbitMq || options.urls.length > 0 || options.only.length > 0)
    throw new SetupError(
      `${study} starts its own broker: it takes no --simulate, --against, --url or --only`,
    );
  checkOverrides(options);
}

/** The CPU time that a broker has used so far. NaN where the system doesn't tell. */
export function cpuMsOf({ pid }: BrokerProcess): number {
  return usageOf(pid)?.cpuMs ?? Number.NaN;
}

/** Starts a broker for one measurement, and removes it afterwards. */
export async function onSingleBroker<Finding>(
  { program, node, settings, onLog, stop }: Options,
  measure: (broker: BrokerProcess) => Promise<Finding>,
): Promise<Finding> {
  const configuration = (): string => stringify({ ...settings });
  const cluster = await Cluster.start({ program, node, names: ['a'], configuration, onLog });
  try {
    return await unlessStopped(measure(cluster.broker('a')), stop);
  } finally {
    await cluster.close();
  }
}
