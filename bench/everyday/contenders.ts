/** Starts the brokers that are compared, and hides how they differ. */
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { stringify } from 'smol-toml';
import { Cluster, reservePorts } from '../cluster/index.ts';
import type { Options } from '../options.ts';
import { findPrefix, startRabbitMqCluster } from '../rabbitmq/index.ts';
import { Profiler } from './profiler.ts';

const COMMAND_TIMEOUT_MS = 60_000;

export type ContenderName = 'oigy' | 'baseline' | 'rabbitmq';
export type Command = 'status' | 'queues';

export interface Broker {
  readonly pid: number | undefined;
  readonly amqpUrl: string;
  readonly httpUrl: string;
}

export interface Deployment {
  readonly brokers: readonly Broker[];
  /** The arguments of a queue that confirms a persistent message only once it is on disk. */
  readonly safeQueue: Readonly<Record<string, string>>;
  readonly profiler?: Profiler | undefined;
  /** Runs the broker's own command-line tool against the first broker, and resolves with what it printed. */
  command(name: Command): Promise<string>;
  close(): Promise<void>;
}

export interface Contender {
  readonly name: ContenderName;
  start(brokers: number, needsHttp: boolean): Promise<Deployment>;
}

async function outputOf([program, ...words]: readonly string[], env: NodeJS.ProcessEnv): Promise<string> {
  const { stdout } = await promisify(execFile)(program as string, words, {
    env,
    timeout: COMMAND_TIMEOUT_MS,
  });
  return stdout;
}

export function oigyContender(name: ContenderName, program: string, options: Options): Contender {
  const { node = process.execPath, onLog, settings, profile } = options;
  return {
    name,
    async start(count) {
      const cluster = await Cluster.start({
        program,
        node,
        onLog,
        nodeFlags: profile === undefined ? [] : Profiler.nodeFlags(profile),
        names: ['a', 'b', 'c'].slice(0, count),
        configuration: () => stringify({ ...settings }),
      });
      const env = { OIGY_CONFIG: '/dev/null', OIGY_HTTP: new URL(cluster.broker('a').httpUrl).host };
      return {
        brokers: cluster.brokers,
        safeQueue: {},
        profiler: profile === undefined ? undefined : new Profiler(profile, cluster.brokers),
        command: (command) => outputOf([node, program, command], env),
        close: () => cluster.close(),
      };
    },
  };
}

/** The management plugin costs RabbitMQ some speed, so only the workloads that use it get it. */
async function startRabbitMq(count: number, needsHttp: boolean): Promise<Deployment> {
  const { ports, release } = await reservePorts(count);
  const managed = {
    plugins: ['rabbitmq_management'],
    configurationOf: (at: number) => ['management.tcp.ip = 127.0.0.1', `management.tcp.port = ${ports[at]}`],
  };
  const cluster = await startRabbitMqCluster(count, needsHttp ? managed : {}).catch((error: unknown) => {
    release();
    throw error;
  });
  const { program, env } = cluster.control;
  return {
    brokers: cluster.nodes.map(({ pid, amqpUrl }, at) => ({
      pid,
      amqpUrl,
      httpUrl: `http://127.0.0.1:${ports[at]}`,
    })),
    safeQueue: { 'x-queue-type': 'quorum' },
    command: (command) => outputOf([program, command === 'queues' ? 'list_queues' : command], env),
    close: () => cluster.close().finally(release),
  };
}

/** oigy first, then those that the options ask for. Throws if one of them isn't installed. */
export function contendersOf(options: Options): Contender[] {
  const contenders = [oigyContender('oigy', options.program, options)];
  if (options.baseline !== undefined) contenders.push(oigyContender('baseline', options.baseline, options));
  if (options.againstRabbitMq) {
    findPrefix();
    contenders.push({ name: 'rabbitmq', start: startRabbitMq });
  }
  return contenders;
}
