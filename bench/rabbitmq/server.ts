/** Starts throwaway RabbitMQ nodes from a conda prefix, isolated from any RabbitMQ that the user has. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { homedir, tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { ManagedProcess, Reaper, reservePorts } from '../cluster/index.ts';
import { poll } from '../wait.ts';

const RABBITMQ_VERSION = '4.2.5';
const LOOPBACK = '127.0.0.1';
const SERVER = 'lib/rabbitmq/sbin/rabbitmq-server';
const CONTROL = 'lib/rabbitmq/sbin/rabbitmqctl';
const START_TIMEOUT_MS = 180_000;
const KEPT_OUTPUT_CHARS = 4000;

export interface RabbitMqOptions {
  /** Further lines of rabbitmq.conf. */
  readonly configuration?: readonly string[];
  /** Further lines for the node with this index. */
  readonly configurationOf?: (index: number) => readonly string[];
  /** The plugins to enable, such as `rabbitmq_management`. */
  readonly plugins?: readonly string[];
  /** Further arguments of `erl`. */
  readonly erlangArguments?: readonly string[];
}

export interface RabbitMq {
  readonly pid: number;
  readonly amqpPort: number;
  /** With guest's login. */
  readonly amqpUrl: string;
  /** Kills it and removes its data. */
  close(): Promise<void>;
}

/** The conda prefix that holds RabbitMQ. `.ci/run` installs it in the same place. */
export function findPrefix(): string {
  const cache = process.env.XDG_CACHE_HOME || join(homedir(), '.cache');
  const prefix = process.env.RABBITMQ_PREFIX || join(cache, 'oigy', `rabbitmq-${RABBITMQ_VERSION}`);
  if (existsSync(join(prefix, SERVER))) return prefix;
  throw new Error(
    `there is no RabbitMQ in ${prefix}. Set RABBITMQ_PREFIX, or install it: ` +
      `micromamba create -y -p ${prefix} -c conda-forge rabbitmq-server=${RABBITMQ_VERSION}`,
  );
}

function isListening(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(port, LOOPBACK).on('error', () => resolve(false));
    socket.on('connect', () => {
      // When nothing listens, the kernel may give the socket that very port and connect it to itself.
      resolve(socket.localPort !== port);
      socket.destroy();
    });
  });
}

/** Nothing is inherited but the path, so that the user's own RabbitMQ and its settings are left alone. */
function environment(prefix: string, home: string, epmdPort: number): NodeJS.ProcessEnv {
  return {
    PATH: [join(prefix, 'bin'), process.env.PATH].join(delimiter),
    HOME: home,
    LANG: 'C.UTF-8',
    ERL_EPMD_ADDRESS: LOOPBACK,
    ERL_EPMD_PORT: String(epmdPort),
    // An epmd that Erlang starts is a daemon, and would outlive it.
    ERL_FLAGS: '-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}',
    ERL_CRASH_DUMP_SECONDS: '0',
    // Makes the script exec Erlang, so that the child's pid is the server's.
    RABBITMQ_ALLOW_INPUT: 'true',
  };
}

const nodeName = (index: number): string => `rabbit${index || ''}@localhost`;

function nodeEnvironment(index: number, directory: string, distributionPort: number): NodeJS.ProcessEnv {
  return {
    RABBITMQ_NODENAME: nodeName(index),
    RABBITMQ_DIST_PORT: String(distributionPort),
    RABBITMQ_CONFIG_FILE: join(directory, 'rabbitmq.conf'),
    RABBITMQ_CONF_ENV_FILE: join(directory, 'rabbitmq-env.conf'),
    RABBITMQ_ADVANCED_CONFIG_FILE: join(directory, 'advanced.config'),
    RABBITMQ_ENABLED_PLUGINS_FILE: join(directory, 'enabled_plugins'),
    RABBITMQ_MNESIA_BASE: join(directory, 'data'),
    RABBITMQ_LOG_BASE: join(directory, 'log'),
  };
}

/** A RabbitMQ node, or its epmd. It keeps its port and its data across restarts. */
class RabbitMqProcess extends ManagedProcess {
  constructor(
    private readonly command: readonly [string, ...string[]],
    private readonly env: NodeJS.ProcessEnv,
    readonly directory: string,
    readonly port: number,
    private readonly reaper: Reaper,
  ) {
    super();
  }

  /** With guest's login. */
  get amqpUrl(): string {
    return `amqp://guest:guest@${LOOPBACK}:${this.port}`;
  }

  async start(): Promise<void> {
    const [program, ...flags] = this.command;
    const fromMs = performance.now();
    const child = spawn(program, flags, {
      env: this.env,
      cwd: this.directory,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    await once(child, 'spawn');
    let output = '';
    this.adopt(child, this.reaper, 'exit');
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (chunk: Buffer) => (output = (output + chunk.toString()).slice(-KEPT_OUTPUT_CHARS)));
    const settled = await poll(() => this.child !== child || isListening(this.port), START_TIMEOUT_MS);
    if (!settled || this.child !== child) throw new Error(`${program} didn't start: ${output}`);
    this.startUpMs = performance.now() - fromMs;
  }
}

export interface RabbitMqCluster {
  readonly nodes: readonly RabbitMqProcess[];
  /** `rabbitmqctl`, and the environment in which it reaches the first node. */
  readonly control: { readonly program: string; readonly env: NodeJS.ProcessEnv };
  /** Kills them and removes their data. */
  close(): Promise<void>;
}

/** RabbitMQ nodes with their own epmd, on free loopback ports. They end with this process at the latest. */
export async function startRabbitMqCluster(
  count: number,
  options: RabbitMqOptions = {},
): Promise<RabbitMqCluster> {
  const prefix = findPrefix();
  const reserved = await reservePorts(1 + 2 * count);
  const home = await mkdtemp(join(tmpdir(), 'oigy-rabbitmq-'));
  const reaper = new Reaper(home);
  const [epmdPort = 0, ...ports] = reserved.ports;
  const shared = environment(prefix, home, epmdPort);
  const epmd = new RabbitMqProcess([join(prefix, 'bin/epmd')], shared, home, epmdPort, reaper);
  const nodes = Array.from({ length: count }, (_, index) => {
    const directory = join(home, String(index));
    const env = { ...shared, ...nodeEnvironment(index, directory, ports[count + index] as number) };
    const command = [join(prefix, SERVER), '-noinput', ...(options.erlangArguments ?? [])] as const;
    return new RabbitMqProcess(command, env, directory, ports[index] as number, reaper);
  });

  async function launch(node: RabbitMqProcess, index: number): Promise<void> {
    const joining = [
      'cluster_formation.peer_discovery_backend = classic_config',
      ...[0, index].map((each, at) => `cluster_formation.classic_config.nodes.${at + 1} = ${nodeName(each)}`),
    ];
    const lines = [
      `listeners.tcp.1 = ${LOOPBACK}:${node.port}`,
      ...(index > 0 ? joining : []),
      ...(options.configuration ?? []),
      ...(options.configurationOf?.(index) ?? []),
    ];
    await mkdir(node.directory);
    await writeFile(join(node.directory, 'rabbitmq.conf'), `${lines.join('\n')}\n`);
    await writeFile(join(node.directory, 'enabled_plugins'), `[${(options.plugins ?? []).join(',')}].\n`);
    await node.start();
  }

  async function close(): Promise<void> {
    await Promise.all([epmd, ...nodes].map((each) => each.kill()));
    reserved.release();
    await reaper.close();
  }

  try {
    await epmd.start();
    for (const [index, node] of nodes.entries()) await launch(node, index);
    const env = { ...shared, ...nodeEnvironment(0, join(home, '0'), ports[count] as number) };
    return { nodes, control: { program: join(prefix, CONTROL), env }, close };
  } catch (error) {
    await close();
    throw error;
  }
}

export async function startRabbitMq(options: RabbitMqOptions = {}): Promise<RabbitMq> {
  const cluster = await startRabbitMqCluster(1, options);
  const { pid, port, amqpUrl } = cluster.nodes[0] as RabbitMqProcess;
  return { pid: pid as number, amqpPort: port, amqpUrl, close: () => cluster.close() };
}
