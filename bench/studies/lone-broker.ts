/** What the studies of a single broker share. */
import { stringify } from 'smol-toml';
import { SetupError } from '../../runtime/index.ts';
import type { BrokerProcess } from '../cluster/broker-process.ts';
import { Cluster } from '../cluster/cluster.ts';
import type { Options } from '../plan.ts';
import { usageOf } from '../run/usage.ts';
import { checkOverrides } from '../scenario/read.ts';
import { unlessStopped } from '../wait.ts';

export function checkLoneOptions(study: string, options: Options): void {
  if (options.simulate || options.againstRabbitMq || options.urls.length > 0 || options.only.length > 0)
    throw new SetupError(
      `${study} starts its own broker: it takes no --simulate, --against, --url or --only`,
    );
  checkOverrides(options);
}

/** The CPU time that it has used so far. NaN where that can't be known. */
export function cpuMsOf({ pid }: BrokerProcess): number {
  return usageOf(pid)?.cpuMs ?? Number.NaN;
}

/** Starts a broker for one measurement, and removes it afterwards. */
export async function onLoneBroker<Finding>(
  { program, node, settings, onLog, stop }: Options,
  measure: (broker: BrokerProcess) => Promise<Finding>,
): Promise<Finding> {
  const configuration = (): string => stringify({ ...settings });
  const cluster = await Cluster.start({ program, node, names: ['a'], configuration });
  try {
    const broker = cluster.broker('a');
    for (const line of broker.log) onLog?.(broker.name, line);
    broker.printed.on((line) => onLog?.(broker.name, line));
    return await unlessStopped(measure(broker), stop);
  } finally {
    await cluster.close();
  }
}
