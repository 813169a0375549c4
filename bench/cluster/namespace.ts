import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { promisify } from 'node:util';

/**
 * The program that keeps the namespace alive. It is handed listening sockets from outside, and forwards their
 * connections to the same port on the namespace's loopback.
 */
const FORWARDER = `
const { connect } = require('node:net');
process.on('disconnect', () => process.exit()).on('message', (port, server) => {
  server.on('connection', (near) => {
    const far = connect({ host: '127.0.0.1', port, noDelay: true });
    near.setNoDelay(true).pipe(far).pipe(near);
    near.on('error', () => far.destroy());
    far.on('error', () => near.destroy());
  });
  process.send('open');
});
process.send('started');
`;

/**
 * A network namespace with no route out. It is unnamed and lives only as long as one child process, so it can't outlast
 * this process. Needs Linux, root, util-linux and iproute2.
 */
export class NetworkNamespace {
  private constructor(
    private readonly child: ChildProcess,
    private readonly ended: Promise<unknown>,
  ) {}

  static async start(): Promise<NetworkNamespace> {
    const child = spawn(
      'unshare',
      ['--net', process.execPath, '--input-type=commonjs', '--eval', FORWARDER],
      {
        detached: true,
        stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
      },
    );
    const host = new NetworkNamespace(
      child,
      new Promise((resolve) => child.on('exit', resolve).on('error', resolve)),
    );
    await host.awaitChild("can't make a network namespace: that needs Linux, root and the program unshare");
    return host;
  }

  get pid(): number {
    return this.child.pid as number;
  }

  /** The words that make a command run in this namespace. `nsenter` execs it, so it keeps the spawned pid. */
  get prefix(): string[] {
    return ['nsenter', `--net=/proc/${this.pid}/ns/net`];
  }

  /** Runs `ip`, `tc` or `nft` commands here. */
  async run(tool: 'ip' | 'tc' | 'nft', commands: readonly string[]): Promise<void> {
    // The commands of one call of nft take effect atomically.
    if (tool === 'nft') await this.execute([tool, commands.join('\n')]);
    else for (const command of commands) await this.execute([tool, ...command.split(' ')]);
  }

  /** The remote IPv4 address of each TCP connection that is established here. */
  async remoteAddresses(): Promise<string[]> {
    const listing = await this.execute(['ss', '-4Htn', 'state', 'established']);
    return Array.from(listing.matchAll(/([\d.]+):\d+\s*$/gm), (match) => match[1] as string);
  }

  /** Returns a loopback port that is forwarded to the same port inside the namespace. Cuts don't affect it. */
  async forwardPort(): Promise<number> {
    const server = createServer();
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const { port } = server.address() as AddressInfo;
    this.child.send(port, server);
    await this.awaitChild('the network namespace is gone').finally(() => server.close());
    return port;
  }

  async close(): Promise<void> {
    this.child.kill('SIGKILL');
    await this.ended;
  }

  /** Gives a command's output. Blocking would stall the clients in this process and lengthen the pause being measured. */
  async execute(words: readonly string[]): Promise<string> {
    if (this.child.exitCode !== null || this.child.signalCode !== null)
      throw new Error('the network namespace is gone');
    return (await promisify(execFile)('nsenter', [...this.prefix.slice(1), ...words])).stdout;
  }

  private async awaitChild(failure: string): Promise<void> {
    const answered = new Promise((resolve) => this.child.once('message', () => resolve('answered')));
    if ((await Promise.race([answered, this.ended])) !== 'answered') throw new Error(failure);
  }
}
