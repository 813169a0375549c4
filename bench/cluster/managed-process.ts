import type { ChildProcess } from 'node:child_process';
import type { Reaper } from './reaper.ts';

/** A server in a child process, which faults stop and freeze with signals. Subclasses know how to start it. */
export abstract class ManagedProcess {
  /** How long the last start took, from the spawn until clients could connect. */
  startUpMs = Number.NaN;
  /** Undefined while the server is down. */
  protected child: ChildProcess | undefined;
  protected ended: Promise<number | null> = Promise.resolve(null);

  get pid(): number | undefined {
    return this.child?.pid;
  }

  async kill(): Promise<void> {
    this.child?.kill('SIGKILL');
    await this.ended;
  }

  /** Asks the server to shut down in good order. Resolves with its exit status. */
  terminate(): Promise<number | null> {
    this.child?.kill('SIGTERM');
    return this.ended;
  }

  freeze(): void {
    this.child?.kill('SIGSTOP');
  }

  thaw(): void {
    this.child?.kill('SIGCONT');
  }

  /** Takes charge of a child that was just spawned. With `endEvent` 'close', its end also waits for all its output. */
  protected adopt(child: ChildProcess, reaper: Reaper, endEvent: 'exit' | 'close'): void {
    const { pid } = child;
    this.ended = new Promise((resolve) => child.on(endEvent, resolve));
    if (pid === undefined) return;
    this.child = child;
    reaper.setRunning(pid, true);
    child.on('exit', () => {
      reaper.setRunning(pid, false);
      this.child = undefined;
    });
  }
}
