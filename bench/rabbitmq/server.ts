import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { type AddressInfo, connect, createServer } from 'node:net';
import { homedir, tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { startReaper } from '../cluster/reaper.ts';
import { poll } from '../wait.ts';

export const RABBITMQ_VERSION = '4.2.5';

const LOOPBACK = '127.0.0.1';
const SERVER = 'lib/rabbitmq/sbin/rabbitmq-server';
const START_PATIENCE_MS = 180_000;
const KEPT_OUTPUT_CHARS = 4000;

export interface RabbitMqOptions {
  /** Further lines of rabbitmq.conf. */
  readonly configuration?: readonly string[];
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
function findPrefix(): string {
  const cache = process.env.XDG_CACHE_HOME || join(homedir(), '.cache');
  const prefix = process.env.RABBITMQ_PREFIX || join(cache, 'oigy', `rabbitmq-${RABBITMQ_VERSION}`);
  if (existsSync(join(prefix, SERVER))) return prefix;
  throw new Error(
    `there is no RabbitMQ in ${prefix}. Set RABBITMQ_PREFIX, or install it: ` +
      `micromamba create -y -p ${prefix} -c conda-forge rabbitmq-server=${RABBITMQ_VERSION}`,
  );
}

/** RabbitMQ can't be asked to pick its own. */
async function freePorts(): Promise<{ amqp: number; distribution: number; epmd: number }> {
  const servers = Array.from({ length: 3 }, () => createServer().listen(0, LOOPBACK));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const [amqp = 0, distribution = 0, epmd = 0] = servers.map((each) => (each.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return { amqp, distribution, epmd };
}

function isListening(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(port, LOOPBACK).on('error', () => resolve(false));
    socket.on('connect', () => {
      socket.destroy();
      resolve(true);
    });
  });
}

/** Nothing is inherited but the path, so that the user's own RabbitMQ and its settings are left alone. */
function environment(
  prefix: string,
  directory: string,
  ports: { distribution: number; epmd: number },
): NodeJS.ProcessEnv {
  return {
    PATH: [join(prefix, 'bin'), process.env.PATH].join(delimiter),
    HOME: directory,
    LANG: 'C.UTF-8',
    ERL_EPMD_ADDRESS: LOOPBACK,
    ERL_EPMD_PORT: String(ports.epmd),
    // An epmd that Erlang starts is a daemon, and would outlive it.
    ERL_FLAGS: '-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}',
    ERL_CRASH_DUMP_SECONDS: '0',
    RABBITMQ_NODENAME: 'rabbit@localhost',
    RABBITMQ_DIST_PORT: String(ports.distribution),
    RABBITMQ_CONFIG_FILE: join(directory, 'rabbitmq.conf'),
    RABBITMQ_CONF_ENV_FILE: join(directory, 'rabbitmq-env.conf'),
    RABBITMQ_ADVANCED_CONFIG_FILE: join(directory, 'advanced.config'),
    RABBITMQ_ENABLED_PLUGINS_FILE: join(directory, 'enabled_plugins'),
    RABBITMQ_MNESIA_BASE: join(directory, 'data'),
    RABBITMQ_LOG_BASE: join(directory, 'log'),
    // Makes the script exec Erlang, so that the child's pid is the server's.
    RABBITMQ_ALLOW_INPUT: 'true',
  };
}

/** One RabbitMQ node with its own epmd, on free loopback ports. It ends with this process at the latest. */
export async function startRabbitMq(options: RabbitMqOptions = {}): Promise<RabbitMq> {
  const prefix = findPrefix();
  const directory = await mkdtemp(join(tmpdir(), 'oigy-rabbitmq-'));
  const reaper = startReaper(directory);
  const ports = await freePorts();
  const env = environment(prefix, directory, ports);
  const running = new Map<ChildProcess, Promise<unknown>>();
  let output = '';

  async function launch(program: string, flags: readonly string[], port: number): Promise<number> {
    const child = spawn(join(prefix, program), flags, {
      env,
      cwd: directory,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    await once(child, 'spawn');
    const pid = child.pid as number;
    reaper.add(pid);
    running.set(child, once(child, 'exit'));
    child.on('exit', () => {
      reaper.remove(pid);
      running.delete(child);
    });
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (chunk: Buffer) => (output = (output + chunk.toString()).slice(-KEPT_OUTPUT_CHARS)));
    const settled = await poll(() => !running.has(child) || isListening(port), START_PATIENCE_MS);
    if (!settled || !running.has(child)) throw new Error(`${program} didn't start: ${output}`);
    return pid;
  }

  async function close(): Promise<void> {
    for (const child of running.keys()) child.kill('SIGKILL');
    await Promise.all(running.values());
    await reaper.close();
  }

  try {
    const lines = [`listeners.tcp.1 = ${LOOPBACK}:${ports.amqp}`, ...(options.configuration ?? [])];
    await writeFile(join(directory, 'rabbitmq.conf'), `${lines.join('\n')}\n`);
    await launch('bin/epmd', [], ports.epmd);
    const pid = await launch(SERVER, ['-noinput', ...(options.erlangArguments ?? [])], ports.amqp);
    return { pid, amqpPort: ports.amqp, amqpUrl: `amqp://guest:guest@${LOOPBACK}:${ports.amqp}`, close };
  } catch (error) {
    await close();
    throw error;
  }
}
