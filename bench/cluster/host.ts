import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { promisify } from 'node:util';

/** Passes each connection of a listening socket that it is given on to the same port on its own loopback. */
const KEEPER = `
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
 * A network namespace with no way out. It has no name: a process keeps it, so it goes when this process ends,
 * however that ends. Needs Linux, root, util-linux and iproute2.
 */
export class Host {
  private constructor(
    private readonly keeper: ChildProcess,
    private readonly ended: Promise<unknown>,
  ) {}

  static async start(): Promise<Host> {
    const keeper = spawn('unshare', ['--net', process.execPath, '--input-type=commonjs', '--eval', KEEPER], {
      detached: true,
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    });
    const host = new Host(keeper, new Promise((resolve) => keeper.on('exit', resolve).on('error', resolve)));
    await host.answer("can't make a network namespace: that needs Linux, root and the program unshare");
    return host;
  }

  get pid(): number {
    return this.keeper.pid as number;
  }

  /** What to put before a command so that it runs here, with the process id that it is spawned with. */
  get prefix(): string[] {
    return ['nsenter', `--net=/proc/${this.pid}/ns/net`];
  }

  /** Runs `ip` or `nft` commands here. */
  async run(tool: 'ip' | 'nft', commands: readonly string[]): Promise<void> {
    // Those of one call of nft take effect together.
    if (tool === 'nft') await this.execute([tool, commands.join('\n')]);
    else for (const command of commands) await this.execute([tool, ...command.split(' ')]);
  }

  /** The remote IPv4 address of each TCP connection that is established here. */
  async remoteAddresses(): Promise<string[]> {
    const listing = await this.execute(['ss', '-4Htn', 'state', 'established']);
    return Array.from(listing.matchAll(/([\d.]+):\d+\s*$/gm), (match) => match[1] as string);
  }

  /** A free port on this process's loopback that leads to the same port on the host's, whatever is cut. */
  async openDoor(): Promise<number> {
    const server = createServer();
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const { port } = server.address() as AddressInfo;
    this.keeper.send(port, server);
    await this.answer('the network namespace is gone').finally(() => server.close());
    return port;
  }

  async close(): Promise<void> {
    this.keeper.kill('SIGKILL');
    await this.ended;
  }

  /** Without blocking, or the clients in this process would add a pause of their own to a cut's. */
  private async execute(words: readonly string[]): Promise<string> {
    if (this.keeper.exitCode !== null || this.keeper.signalCode !== null)
      throw new Error('the network namespace is gone');
    return (await promisify(execFile)('nsenter', [...this.prefix.slice(1), ...words])).stdout;
  }

  private async answer(otherwise: string): Promise<void> {
    const heard = new Promise((resolve) => this.keeper.once('message', () => resolve('heard')));
    if ((await Promise.race([heard, this.ended])) !== 'heard') throw new Error(otherwise);
  }
}
