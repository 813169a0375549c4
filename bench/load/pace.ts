const TICK_MS = 2;
/** After a hold-up, at most this much time is made up for, so that a pause isn't followed by a flood. */
const CATCH_UP_MS = 100;

/** Calls `step` at a steady rate. A step that returns false is retried later. Returns the function that stops it. */
export function pace(perSecond: number, step: () => boolean): () => void {
  const stepMs = 1000 / perSecond;
  let dueMs = performance.now();
  const timer = setInterval(() => {
    const nowMs = performance.now();
    dueMs = Math.max(dueMs, nowMs - CATCH_UP_MS);
    while (dueMs <= nowMs && step()) dueMs += stepMs;
  }, TICK_MS);
  return () => clearInterval(timer);
}
