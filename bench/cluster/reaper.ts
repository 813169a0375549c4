import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Writable } from 'node:stream';

/** The reaper's program. Each line of its input lists the running pids. When the input ends, it kills the last list. */
const PROGRAM = `
let pids = [];
require('node:readline').createInterface({ input: process.stdin })
  .on('line', (line) => { pids = JSON.parse(line); })
  .on('close', () => {
    for (const pid of pids) try { process.kill(pid, 'SIGKILL'); } catch {}
    require('node:fs').rmSync(process.argv[1], { recursive: true, force: true, maxRetries: 10 });
  });
`;

/**
 * Kills a cluster's brokers and removes its directory when this process ends, however it ends. It takes a
 * process of its own: a killed parent runs no handler, and a frozen broker can't notice that it is alone.
 */
export class Reaper {
  private readonly child: ChildProcessByStdio<Writable, null, null>;
  private readonly ended: Promise<unknown>;
  private readonly pids = new Set<number>();

  constructor(directory: string) {
    const words = ['--input-type=commonjs', '--eval', PROGRAM, directory];
    this.child = spawn(process.execPath, words, { detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
    this.ended = once(this.child, 'exit');
  }

  /** A process must be taken off the list as soon as it has ended, before its pid can be given to another. */
  setRunning(pid: number, isRunning: boolean): void {
    this.pids[isRunning ? 'add' : 'delete'](pid);
    if (this.child.stdin.writable) this.child.stdin.write(`${JSON.stringify([...this.pids])}\n`);
  }

  async close(): Promise<void> {
    this.child.stdin.end();
    await this.ended;
  }
}
