/** Waits on real time for a condition, for the code that drives real processes and for tests. */
import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 20;
const TIMEOUT_MS = 60_000;

/** Resolves with the first truthy answer, or with undefined after the timeout. */
export async function poll<Value>(
  ask: () => Value | Promise<Value>,
  timeoutMs = TIMEOUT_MS,
): Promise<Value | undefined> {
  const deadlineMs = performance.now() + timeoutMs;
  while (performance.now() < deadlineMs) {
    const answer = await ask();
    if (answer) return answer;
    await sleep(POLL_MS);
  }
  return undefined;
}

/** Like `poll`, but it rejects at the timeout and says `what` it was waiting for. */
export async function waitFor<Value>(
  what: string,
  ask: () => Value | Promise<Value>,
): Promise<NonNullable<Value>> {
  const answer = await poll(ask);
  if (!answer) throw new Error(`gave up after ${TIMEOUT_MS / 1000} s of waiting for ${what}`);
  return answer;
}

/** Gives up on the work when `stop` rejects, which it does when the user interrupts the command. */
export function unlessStopped<Value>(work: Promise<Value>, stop: Promise<never> | undefined): Promise<Value> {
  return stop === undefined ? work : Promise.race([stop, work]);
}
