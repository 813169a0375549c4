import type { Store } from '../store/index.ts';

/** Holds back the acknowledgements that would bring more messages, while the store is behind or the broker is short of room. */
export class DiskGate {
  private alarm = false;
  private waiting: (() => void)[] = [];

  constructor(private readonly store: Store) {
    store.relieved.on(() => this.release());
  }

  /** In order, also while the store has caught up and not yet said so: a later acknowledgement must not overtake. */
  readonly whenOpen = (resume: () => void): void => {
    if (this.alarm || this.store.congested || this.waiting.length > 0) this.waiting.push(resume);
    else resume();
  };

  setAlarm(on: boolean): void {
    this.alarm = on;
    this.release();
  }

  private release(): void {
    for (const resume of this.waiting.splice(0)) this.whenOpen(resume);
  }
}
