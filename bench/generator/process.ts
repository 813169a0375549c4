/**
 * Runs a generator in a process of its own, so that neither the fault proxy nor another flow's load delays it. The
 * parent calls its methods over Node's IPC channel.
 */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { messageOf } from '../../runtime/index.ts';
import { amqp10 } from './amqp10.ts';
import { amqp091 } from './amqp091.ts';
import { preciseClock } from './clock.ts';
import { type Generator, LocalGenerator } from './generator.ts';

type MethodName = Exclude<keyof Generator, 'pid'>;
type Call = { readonly id: number; readonly method: MethodName; readonly given: unknown };
type Reply = { readonly id: number; readonly value?: unknown; readonly error?: string };

/** The child's side, run by `oigy bench --generator`. Resolves when the parent has gone. */
export async function serveGenerator(): Promise<void> {
  if (process.send === undefined) throw new Error('--generator is for the processes that oigy bench starts');
  const generator = new LocalGenerator(preciseClock(), { '0-9-1': amqp091, '1.0': amqp10 });
  const reply = (answer: Reply): unknown => process.connected && process.send?.(answer);
  process.on('message', ({ id, method, given }: Call) => {
    generator[method](given as never).then(
      (value) => reply({ id, value }),
      (error: unknown) => reply({ id, error: messageOf(error) }),
    );
  });
  // The id 0 tells the parent that calls will be heard from now on.
  reply({ id: 0 });
  await once(process, 'disconnect');
}

export interface GeneratorProcess extends Generator {
  kill(): void;
}

export function forkGenerator(program: string): GeneratorProcess {
  const child = fork(program, ['bench', '--generator'], {
    serialization: 'advanced',
    // In a process group of its own, so that Ctrl-C reaches only its parent.
    detached: true,
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  const waiting = new Map<number, (reply: Reply) => void>();
  let lastId = 0;
  let end: string | undefined;
  const replyTo = (id: number): Promise<Reply> =>
    new Promise((resolve) => (end === undefined ? waiting.set(id, resolve) : resolve({ id, error: end })));
  const ended = (cause: unknown): void => {
    end ??= `the load generator ended (${messageOf(cause)})`;
    for (const [id, resolve] of waiting) resolve({ id, error: end });
  };
  child.on('error', ended).on('exit', (status, signal) => ended(signal ?? `status ${status}`));
  child.on('message', (reply: Reply) => {
    waiting.get(reply.id)?.(reply);
    waiting.delete(reply.id);
  });
  const ready = replyTo(0);

  async function call<Value>(method: MethodName, given?: unknown): Promise<Value> {
    await ready;
    const id = ++lastId;
    if (child.connected) child.send({ id, method, given });
    const { value, error } = await replyTo(id);
    if (error !== undefined) throw new Error(error);
    return value as Value;
  }

  return {
    pid: child.pid,
    prepare: (job) => call('prepare', job),
    start: (startMs) => call('start', startMs),
    moved: (urls) => call('moved', urls),
    counts: () => call('counts'),
    end: () => call('end'),
    close: () => call('close'),
    kill: () => void child.kill('SIGKILL'),
  };
}
