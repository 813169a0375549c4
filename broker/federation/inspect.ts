import type { QueueStatus } from './api.ts';
import type { Context } from './context.ts';
import type { QueueRecord } from './definitions.ts';

const ANSWER_MS = 1000;

/** Asks the home for the counts once, without a door, so that looking at a queue doesn't start a recovery. */
export function inspect(
  { flows, turns }: Context,
  { key, placement }: QueueRecord,
): Promise<QueueStatus | undefined> {
  return new Promise((resolve) => {
    const finish = (status?: QueueStatus): void => {
      timer.cancel();
      flow.close();
      resolve(status);
    };
    const timer = turns.after(ANSWER_MS, finish);
    const flow = flows.open(
      placement.home,
      { type: 'inspect', key },
      {
        onOp(op) {
          if (op.type === 'reply')
            finish({ ready: op.ready, unacknowledged: op.unacknowledged, consumers: op.consumers });
        },
        onClose: finish,
      },
    );
  });
}
