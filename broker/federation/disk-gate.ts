import type { Copy, Store } from '../store/index.ts';

/** An urgent copy that holds more than this is a backlog, and strains the disk like any other. */
const URGENT_BYTES = 4 * 1024 * 1024;

/** Holds back the acknowledgements that would bring more messages, while the store is behind or the broker is short of room. */
export class DiskGate {
  private alarm = false;
  private waiting: (() => void)[] = [];

  constructor(private readonly store: Store) {
    store.relieved.on(() => this.release());
  }

  /** In order, also while the store has caught up and not yet said so. Only an urgent copy overtakes. */
  readonly whenOpen = (resume: () => void, copy?: Copy): void => {
    const isOpen = this.isUrgent(copy) || (!this.store.congested && this.waiting.length === 0);
    if (isOpen && !this.alarm) resume();
    else this.waiting.push(resume);
  };

  setAlarm(on: boolean): void {
    this.alarm = on;
    this.release();
  }

  private isUrgent(copy: Copy | undefined): boolean {
    const { store } = this;
    return copy !== undefined && store.isUrgent(copy.key) && copy.bytes < URGENT_BYTES && !store.full;
  }

  private release(): void {
    for (const resume of this.waiting.splice(0)) this.whenOpen(resume);
  }
}
