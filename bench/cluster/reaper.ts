import { spawn } from 'node:child_process';
import { once } from 'node:events';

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

export interface Reaper {
  add(pid: number): void;
  /** Call it as soon as the process has ended, before its number can be given to another. */
  remove(pid: number): void;
  close(): Promise<void>;
}

/**
 * Kills a cluster's brokers and removes its directory when this process ends, however it ends. It takes a
 * process of its own: a killed parent runs no handler, and a frozen broker can't notice that it is alone.
 */
export function startReaper(directory: string): Reaper {
  const child = spawn(process.execPath, ['--input-type=commonjs', '--eval', PROGRAM, directory], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const ended = once(child, 'exit');
  const pids = new Set<number>();
  const tell = (): void => {
    if (child.stdin.writable) child.stdin.write(`${JSON.stringify([...pids])}\n`);
  };
  return {
    add(pid) {
      pids.add(pid);
      tell();
    },
    remove(pid) {
      pids.delete(pid);
      tell();
    },
    async close() {
      child.stdin.end();
      await ended;
    },
  };
}
