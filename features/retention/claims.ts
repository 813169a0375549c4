/**
 * What retention claims in the core. An exchange with `x-retain` copies each message to a hidden queue, its *retained
 * queue*. A binding with `x-replay` gets the messages in that queue before it gets live ones.
 */
import type { Claims, Hooks } from '../../broker/core/index.ts';
import { RetainedQueues } from './retained-queues.ts';
import {
  bindingArguments,
  exchangeArguments,
  isReplaying,
  isRetainedQueue,
  retainedQueueOf,
} from './settings.ts';

let loading: Promise<typeof import('./replay/index.ts')> | undefined;

/** The promise is kept, since even a repeated `import()` takes real time, which the simulator doesn't have. */
export function loadReplay(): Promise<typeof import('./replay/index.ts')> {
  loading ??= import('./replay/index.ts').catch((error: unknown) => {
    loading = undefined;
    throw error;
  });
  return loading;
}

export const claims: Claims = {
  queueKind: {
    matches: isRetainedQueue,
    settings: { extended: true, copiesTransient: true, isForwardable: true },
  },
  exchangeArguments,
  bindingArguments,
  start(core): Hooks {
    const queues = new RetainedQueues(core.federation, core.runtime.clock);
    return {
      exchangeDeclared: (exchange) => void queues.provide(exchange),
      sideQueue: (exchange) => queues.sideQueueOf(exchange),
      holdAtBarrier: (subject) => queues.pause(subject),
      async extension(record) {
        const { RetainedQueueHome } = await loadReplay();
        return (queue) => new RetainedQueueHome(core, () => queues.exchangeOf(record), record, queue);
      },
      bind(request) {
        const { exchange, binding } = request;
        if (!isReplaying(binding) || retainedQueueOf(exchange) === undefined) return undefined;
        return loadReplay().then(({ Replay }) => {
          const retained = queues.provide(exchange);
          return retained === undefined ? request.bind() : new Replay(core, retained, request).run();
        });
      },
      stop: () => queues.stop(),
    };
  },
};
