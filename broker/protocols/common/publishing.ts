import type { Client } from '../../core/index.ts';

/** The back-pressure on one 0-9-1 channel or 1.0 link, which should publish nothing more while it is active. */
export class Congestion {
  isActive = false;

  constructor(
    private readonly client: Client,
    private readonly onEnd: () => void,
  ) {}

  /** Call it right after a publish that returned `congested`. It lasts until that publish's queues have room. */
  begin(): void {
    if (this.isActive) return;
    this.isActive = true;
    this.client.whenRoom(() => {
      this.isActive = false;
      this.onEnd();
    });
  }
}

/** One try at a publish. A promise means that nothing was published, and resolves when it is worth trying again. */
export type Attempt = () => Promise<void> | undefined;

/** Takes the promise of a first attempt, and tries again after each wait until an attempt needs none. */
export async function retryPublish(first: Promise<void>, attempt: Attempt): Promise<void> {
  for (let waiting: ReturnType<Attempt> = first; waiting; waiting = attempt()) await waiting;
}
