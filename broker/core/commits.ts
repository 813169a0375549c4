import type { Catalog } from '../federation/index.ts';

/** Flushes this broker's changes to the catalog, and remembers the latest flush so that others can wait for it. */
export class Commits {
  /** A client that finds a name declared already waits for this, since that declare may still be under way. */
  latest: Promise<void> = Promise.resolve();

  constructor(private readonly catalog: Catalog) {}

  /** Resolves once the changes made here are on disk and at every near broker in reach. */
  commit(): Promise<void> {
    return (this.latest = this.catalog.flush());
  }
}
