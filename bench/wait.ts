import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 20;
const PATIENCE_MS = 60_000;

/** Resolves with the first truthy answer, or with undefined once patience runs out. */
export async function poll<Value>(
  ask: () => Value | Promise<Value>,
  patienceMs = PATIENCE_MS,
): Promise<Value | undefined> {
  const deadlineMs = performance.now() + patienceMs;
  while (performance.now() < deadlineMs) {
    const answer = await ask();
    if (answer) return answer;
    await sleep(POLL_MS);
  }
  return undefined;
}

/** The same, but it rejects with what it was waiting for. */
export async function waitFor<Value>(
  what: string,
  ask: () => Value | Promise<Value>,
): Promise<NonNullable<Value>> {
  const answer = await poll(ask);
  if (!answer) throw new Error(`gave up after ${PATIENCE_MS / 1000} s of waiting for ${what}`);
  return answer;
}

/** `stop` rejects when the user has had enough. */
export function unlessStopped<Value>(work: Promise<Value>, stop: Promise<never> | undefined): Promise<Value> {
  return stop === undefined ? work : Promise.race([stop, work]);
}
