import { randomUUID } from 'node:crypto';
import type { Call } from './failover.ts';
import type { Answer } from './endpoint.ts';
import { SpaceError, type Tuples, type WaitOptions } from './types.ts';

const TRUNCATED = "the matches don't fit into one answer: give a limit, or narrow the template";

type Send = (call: Call) => Promise<Answer>;

/** Wraps a take, so that it can be cancelled if it fails. It gets the request's body and the take to run. */
export type TakeGuard = <Found>(
  body: object,
  take: () => Promise<Found>,
  signal?: AbortSignal,
) => Promise<Found>;

/** Builds the library's operations on `send`. Each change gets a `requestId`, so that retries apply it only once. */
export function operationsOn(send: Send, guard: TakeGuard = (_body, take) => take()): Tuples {
  const change = (op: string, body: object): Promise<Answer> =>
    send({ op, body: { ...body, requestId: randomUUID() } });
  const write = (body: object): Promise<void> => change('write', body).then(() => {});

  async function find<Found>(op: string, body: object, field: string, options?: WaitOptions): Promise<Found> {
    const { waitMs = 0, signal } = options ?? {};
    if (typeof waitMs !== 'number' || !(waitMs >= 0))
      throw new SpaceError('bad_request', 'waitMs must be a number from 0 to Infinity');
    const untilMs = performance.now() + waitMs;
    for (;;) {
      const answer = await send({ op, body, untilMs: waitMs > 0 ? untilMs : undefined, signal });
      const found = answer[field];
      const isNothing = field === 'tuples' ? (found as unknown[]).length === 0 : !found;
      if (isNothing && performance.now() < untilMs) continue;
      if (answer.truncated && (found as unknown[]).length !== (body as { limit?: number }).limit)
        throw new SpaceError('full', TRUNCATED);
      return found as Found;
    }
  }

  return {
    write: (tuple, options) => write({ tuple, ttlMs: options?.ttlMs }),
    writeAll: (tuples, options) => write({ tuples, ttlMs: options?.ttlMs }),
    read: (template, options) => find('read', { template }, 'tuple', options),
    take(template, options) {
      const body = { template, requestId: randomUUID() };
      return guard(body, () => find('take', body, 'tuple', options), options?.signal);
    },
    scan: (template, options) => find('scan', { template, limit: options?.limit }, 'tuples', options),
    count: (template, options) => find('count', { template }, 'count', options),
    update: (template, tuple, options) =>
      find('update', { template, tuple, ttlMs: options?.ttlMs, requestId: randomUUID() }, 'tuple', options),
    delete: async (template) => (await change('delete', { template })).count as number,
  };
}
