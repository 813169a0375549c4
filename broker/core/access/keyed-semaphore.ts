import type { Clock, Timer } from '../../../runtime/index.ts';

/** This is enough for all the clients of a site to reconnect at once from behind one address. */
const MAX_WAITING_PER_KEY = 4096;

interface Waiter {
  readonly answer: (admitted: boolean) => void;
  readonly deadline: Timer;
}

interface Line {
  inside: number;
  readonly waiting: Set<Waiter>;
}

/** A first-come, first-served semaphore for each key, used to limit logins. An unused key takes no memory. */
export class KeyedSemaphore {
  private readonly lines = new Map<string, Line>();

  constructor(
    private readonly clock: Clock,
    private readonly places: number,
  ) {}

  /** Runs `work` once a place is free. If none is by the clock's time `until`, it returns undefined instead. */
  async pass<Result>(key: string, until: number, work: () => Promise<Result>): Promise<Result | undefined> {
    const line = this.lines.get(key) ?? { inside: 0, waiting: new Set() };
    this.lines.set(key, line);
    if (line.inside < this.places) line.inside++;
    else if (!(await this.wait(line, until))) return undefined;
    try {
      return await work();
    } finally {
      const [next] = line.waiting;
      if (next !== undefined) answer(line, next, true);
      else if (--line.inside === 0) this.lines.delete(key);
    }
  }

  /** Turns away all who wait. */
  clear(): void {
    for (const line of this.lines.values()) for (const waiter of line.waiting) answer(line, waiter, false);
  }

  private wait(line: Line, until: number): Promise<boolean> {
    return new Promise((resolve) => {
      if (line.waiting.size >= MAX_WAITING_PER_KEY) return resolve(false);
      const deadline = this.clock.after(Math.max(0, until - this.clock.now()), () =>
        answer(line, waiter, false),
      );
      const waiter = { answer: resolve, deadline };
      line.waiting.add(waiter);
    });
  }
}

function answer(line: Line, waiter: Waiter, admitted: boolean): void {
  line.waiting.delete(waiter);
  waiter.deadline.cancel();
  waiter.answer(admitted);
}
