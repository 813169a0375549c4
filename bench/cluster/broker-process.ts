import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { Signal } from '../../runtime/index.ts';
import { waitFor } from '../wait.ts';
import { ManagedProcess } from './managed-process.ts';
import type { Reaper } from './reaper.ts';

const KEPT_LOG_LINES = 500;
const HTTP_TIMEOUT_MS = 20_000;

/** A broker's ports for AMQP, links and HTTP. 0 stands for any free port. */
export interface Ports {
  readonly amqp: number;
  readonly listen: number;
  readonly http: number;
}

/** Where a broker runs: on loopback, or in a network namespace. */
export interface Site {
  /** The words to put before its command, to run that in the namespace. */
  readonly prefix: readonly string[];
  /** Where it listens for other brokers. */
  readonly addresses: readonly string[];
  /** Where it listens for AMQP clients, if not only on loopback. */
  readonly clientHost?: string | undefined;
}

export const LOOPBACK: Site = { prefix: [], addresses: ['127.0.0.1'] };

export interface Executable {
  /** The path of the `oigy` program. */
  readonly program: string;
  /** The Node that runs it, if not this one. */
  readonly node?: string | undefined;
  readonly nodeFlags?: readonly string[] | undefined;
}

interface Launch extends Executable {
  readonly directory: string;
  readonly key: string;
  readonly reaper: Reaper;
  /** The site and the flags are functions because they can change between starts. */
  readonly site: () => Site;
  readonly flags: () => readonly string[];
}

/** The ports in the log line that a broker writes once it is ready. */
function portsIn(line: string): Ports | undefined {
  if (!line.startsWith('{') || !line.includes('"msg":"ready"')) return undefined;
  const { amqp, listen, http } = JSON.parse(line) as { amqp: string; listen: string[]; http: string };
  const portOf = (address = ''): number => Number(address.split(':').at(-1));
  return { amqp: portOf(amqp), listen: portOf(listen[0]), http: portOf(http) };
}

/** One `oigy start` of a cluster. It keeps its data across restarts, and its ports too if they are still free. */
export class BrokerProcess extends ManagedProcess {
  /** The last lines that it printed. */
  readonly log: string[] = [];
  readonly printed = new Signal<string>();
  /** The `oigy` of its next start. An upgrade changes it. */
  program: string;
  private spawnedAtMs = 0;
  private readonly logCounts = new Map<string, number>();
  private isReady = false;

  constructor(
    /** Tests rename a broker between starts. */
    public name: string,
    public ports: Ports,
    private readonly launch: Launch,
  ) {
    super();
    this.program = launch.program;
  }

  get ready(): boolean {
    return this.isReady;
  }

  get amqpUrl(): string {
    return `amqp://guest:guest@127.0.0.1:${this.ports.amqp}`;
  }

  get httpUrl(): string {
    return `http://127.0.0.1:${this.ports.http}`;
  }

  /** The address that other brokers pass to `--join`. */
  get linkAddress(): string {
    return `${this.launch.site().addresses[0]}:${this.ports.listen}`;
  }

  get directory(): string {
    return this.launch.directory;
  }

  /** Resolves once clients can connect. */
  async start(): Promise<void> {
    if (this.child !== undefined) throw new Error(`broker ${this.name} is running already`);
    let { ports } = this;
    while (!(await this.startOn(ports))) {
      const taken = /^oigy: --(amqp|listen|http) \S+ is in use/.exec(this.log.at(-1) ?? '')?.[1];
      if (taken === undefined || ports[taken as keyof Ports] === 0)
        throw new Error(`broker ${this.name} didn't start: ${this.log.slice(-10).join('\n')}`);
      ports = { ...ports, [taken]: 0 };
    }
  }

  /** How many log lines have had this `msg`, over all its starts. */
  timesLogged(message: string): number {
    return this.logCounts.get(message) ?? 0;
  }

  /** A GET from its HTTP API, such as `/api/queues`. */
  async get<Body>(path: string): Promise<Body> {
    return JSON.parse(await this.getText(path)) as Body;
  }

  getText(path: string): Promise<string> {
    return this.request('GET', path);
  }

  async request(method: string, path: string, body?: object): Promise<string> {
    const response = await fetch(this.httpUrl + path, {
      method,
      headers: { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' },
      body: body === undefined ? null : JSON.stringify(body),
      signal: AbortSignal.timeout(HTTP_TIMEOUT_MS),
    });
    if (!response.ok) throw new Error(`${path} on ${this.name}: ${response.status} ${await response.text()}`);
    return response.text();
  }

  private async startOn(ports: Ports): Promise<boolean> {
    const addresses = [
      ...[
        '--amqp',
        `${this.launch.site().clientHost ?? '127.0.0.1'}:${ports.amqp}`,
        '--http',
        `127.0.0.1:${ports.http}`,
      ],
      ...this.launch.site().addresses.flatMap((host) => ['--listen', `${host}:${ports.listen}`]),
    ];
    this.spawn(['--name', this.name, '--data', this.launch.directory, ...addresses, ...this.launch.flags()]);
    await waitFor(`broker ${this.name} to start`, () => this.isReady || this.child === undefined);
    if (!this.isReady) await this.ended;
    return this.isReady;
  }

  private spawn(flags: string[]): void {
    const { node = process.execPath, nodeFlags = [], key, reaper, site } = this.launch;
    const [command, ...words] = [...site().prefix, node, ...nodeFlags, this.program, 'start', ...flags];
    this.spawnedAtMs = performance.now();
    // The user's own settings must not reach these brokers.
    const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('OIGY_'));
    // In a process group of its own, so that Ctrl-C reaches only whoever runs the cluster.
    const child = spawn(command as string, words, {
      env: { ...Object.fromEntries(inherited), OIGY_KEY: key, OIGY_CONFIG: '/dev/null' },
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    child.on('error', (error) => this.onLine(error.message));
    child.on('exit', () => (this.isReady = false));
    this.adopt(child, reaper, 'close');
    if (this.child === undefined) return;
    for (const input of [child.stdout, child.stderr])
      createInterface({ input }).on('line', (line) => this.onLine(line));
  }

  private onLine(line: string): void {
    if (this.log.push(line) > KEPT_LOG_LINES) this.log.shift();
    const message = /"msg":"([^"]*)"\}$/.exec(line)?.[1];
    if (message !== undefined) this.logCounts.set(message, this.timesLogged(message) + 1);
    this.printed.emit(line);
    const ports = portsIn(line);
    if (ports === undefined) return;
    this.ports = ports;
    this.startUpMs = performance.now() - this.spawnedAtMs;
    this.isReady = this.child !== undefined;
  }
}
