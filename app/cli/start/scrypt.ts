/**
 * Hashes passwords in a short-lived child process. A hash needs 16 MiB for a moment, and glibc never gives that back to
 * the system, for each thread that has computed one. So after a few logins, a broker would be up to 64 MiB larger.
 */
import { type ChildProcess, spawn } from 'node:child_process';
import { type Scrypt, scryptInThreadPool } from '../../../runtime/index.ts';

/** The child waits this long for another password, so that a crowd of logins shares one. */
const LINGER_MS = 2000;
/** A child that takes longer is ended. */
const TIMEOUT_MS = 5000;
/** It ends by itself when the channel to the broker closes. */
const CHILD = `process.on('message', (job) => process.send(require('node:crypto').scryptSync(...job)))`;

function startChild(node: string): ChildProcess {
  // Node's own variables, such as NODE_OPTIONS, are meant for the broker.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(NODE|OIGY)_/.test(name)));
  const child = spawn(node, ['--eval', CHILD], {
    env,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    serialization: 'advanced',
  });
  return child.on('error', () => undefined);
}

function answerOf(child: ChildProcess, job: Parameters<Scrypt>): Promise<Buffer> {
  return new Promise<Buffer>((resolve, reject) => {
    child.once('message', resolve).once('close', reject);
    child.send(job, (error) => error && reject(error));
  }).finally(() => child.removeAllListeners('close'));
}

/** Calls must take turns. If the child can't start or gives no answer, this process computes the hash. */
export function scryptInChild(node = process.execPath): Scrypt {
  let child: ChildProcess | undefined;
  let timer: NodeJS.Timeout | undefined;
  const end = (): void => {
    // Without a pid it never started, and Node would signal the whole process group.
    if (child?.pid !== undefined) child.kill('SIGKILL');
    child = undefined;
  };
  const endIn = (ms: number): void => {
    clearTimeout(timer);
    timer = setTimeout(end, ms).unref();
  };
  return async (...job) => {
    try {
      endIn(TIMEOUT_MS);
      if (!child?.connected) child = startChild(node);
      return await answerOf(child, job);
    } catch {
      end();
      return await scryptInThreadPool(...job);
    } finally {
      endIn(LINGER_MS);
    }
  };
}
