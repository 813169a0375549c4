/** The limits on the time and memory that parsing one body, and evaluating one expression on it, can take. */

export const MAX_BODY_BYTES = 4 * 1024 * 1024;
/** How deep elements may nest in XML, and arrays and objects in JSON. */
export const MAX_DEPTH = 256;
export const MAX_NODES = 250_000;

const BASE_STEPS = 50_000;
const STEPS_PER_BYTE = 8;
const MAX_STEPS = 3_000_000;
const CHARACTERS_PER_STEP = 8;

/** Says why a body can't be parsed. */
export class BodyError extends Error {
  override readonly name = 'BodyError';
}

/** The body may be well-formed, and so might match, but it is over a limit or needs a feature that isn't offered. */
export class OverLimit extends BodyError {}

export class OverBudget extends Error {
  override readonly name = 'OverBudget';
}

/**
 * The work that one expression may do on one body, in steps of about one look at a node. Steps are counted, and not
 * timed, so that the verdict is the same on every broker and under any load.
 */
export class WorkBudget {
  spent = 0;
  private readonly steps: number;

  constructor(bodyBytes: number) {
    this.steps = Math.min(BASE_STEPS + STEPS_PER_BYTE * bodyBytes, MAX_STEPS);
  }

  /** Charges for work that is about to be done. Throws an `OverBudget` if too little is left. */
  spend(steps: number): void {
    if (this.spent + steps > this.steps)
      throw new OverBudget(`the expression takes over ${this.steps} steps on this body`);
    this.spent += steps;
  }

  /** Charges for one pass over a text. */
  scan(characters: number): void {
    this.spend(Math.ceil(characters / CHARACTERS_PER_STEP));
  }
}

export function checkBodySize(body: Buffer | string): void {
  if (body.length > MAX_BODY_BYTES) throw new OverLimit(`the body is over ${MAX_BODY_BYTES} bytes`);
}
