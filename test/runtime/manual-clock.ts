/** A clock that moves only in `advance`, a millisecond at a time. Deferred jobs run there too. */
export function manualClock() {
  let nowMs = 0;
  const timers = new Set<{ atMs: number; run: () => void }>();
  const after = (delayMs: number, run: () => void) => {
    const timer = { atMs: nowMs + delayMs, run };
    timers.add(timer);
    return { cancel: () => void timers.delete(timer) };
  };
  const advance = (byMs: number) => {
    for (const timer of timers) if (timer.atMs <= nowMs && timers.delete(timer)) timer.run();
    if (byMs === 0) return;
    nowMs++;
    advance(byMs - 1);
  };
  return { now: () => nowMs, after, defer: (run) => void after(0, run), advance, waiting: () => timers.size };
}
