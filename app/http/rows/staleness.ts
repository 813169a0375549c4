/** How an answer of the HTTP API says that it has old figures from brokers behind far links, or lacks theirs. */

const AGE_HEADER = 'oigy-figures-age-ms';
const MISSING_HEADER = 'oigy-figures-missing';
/** Figures that are younger than this pass for current. */
const CURRENT_MS = 2000;

export class Staleness {
  /** The age of the oldest figures. */
  ageMs = 0;
  /** How many far brokers or queues are in reach, and have given no figures. */
  missing = 0;

  /** Counts the figures of one far broker or queue by their age, which is undefined if there are none. */
  note(ageMs: number | undefined): void {
    if (ageMs === undefined) this.missing++;
    else this.ageMs = Math.max(this.ageMs, ageMs);
  }

  headers(): Record<string, string> {
    if (this.ageMs === 0 && this.missing === 0) return {};
    return { [AGE_HEADER]: String(this.ageMs), [MISSING_HEADER]: String(this.missing) };
  }

  /** Adds what the headers of an answer say. */
  read(header: (name: string) => unknown): this {
    this.note(Number(header(AGE_HEADER)) || 0);
    this.missing += Number(header(MISSING_HEADER)) || 0;
    return this;
  }

  /** The start of a sentence for people, or undefined if all figures are current. */
  describe(spanText: (ms: number) => string): string | undefined {
    const faults = [
      this.missing > 0 && 'missing',
      this.ageMs >= CURRENT_MS && `up to ${spanText(this.ageMs)} old`,
    ];
    const text = faults.filter(Boolean).join(' or ');
    return text === '' ? undefined : `figures from behind far links are ${text}`;
  }
}

/** Whether a request waits for far brokers' figures or takes their last ones, and where it notes their age. */
export interface Freshness {
  readonly isFresh: boolean;
  readonly staleness: Staleness;
}
