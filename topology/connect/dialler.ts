import type { Runtime, Timer } from '../../runtime/index.ts';
import type { BrokerId } from '../mesh.ts';
import type { Connection, Dial, Transport } from '../transport.ts';
import type { Handshaker } from './handshaker.ts';

const FIRST_RETRY_MS = 50;
/** The longest pause between dials for the first ten minutes, while a network cut may be about to heal. */
const FAST_RETRY_MS = 800;
const FAST_RETRY_FOR_MS = 10 * 60_000;
const SLOW_RETRY_MS = 3000;
/** How long a dial may go unanswered, and how long an answered one may take on the thinnest link. */
const DIAL_TIMEOUT_MS = 15_000;
const ANSWERED_TIMEOUT_MS = 45_000;
/** The exchanges that follow an answer take at most this many times as long as it did, since they carry more bytes. */
const EXCHANGE_FACTOR = 40;

/** How often to dial a far address. Within these bounds, the pause is `growth` times the time spent trying. */
export interface DialPace {
  readonly shortestMs: number;
  readonly growth: number;
  readonly longestMs: number;
}

export function pauseAt({ shortestMs, growth, longestMs }: DialPace, ageMs: number): number {
  return Math.min(Math.max(ageMs * growth, shortestMs), longestMs);
}

export interface FarDial {
  /** Of the addresses of one site, only one at a time gets beyond its answer. */
  readonly site: string;
  readonly pace: DialPace;
  /** A dial is given up after this long without an answer, as TCP would go on sending SYNs. */
  readonly patienceMs: number;
  /**
   * Another broker or address has the first claim to the link. An answer shows that the network is back, so this
   * broker hangs up, and dials in earnest only if the link is still wanted so much later.
   */
  readonly yieldsMs?: number | undefined;
}

export interface DialRequest {
  /** Who is expected there, if the aim is a further link to a neighbour. */
  readonly spareFor?: BrokerId | undefined;
  readonly firstDelayMs: number;
  readonly far?: FarDial | undefined;
}

interface Attempt {
  readonly dial: Dial;
  readonly startMs: number;
  isAnswered: boolean;
  readonly expiry: Timer | undefined;
}

interface Target {
  readonly address: string;
  sinceMs: number;
  request: DialRequest;
  failures: number;
  attempts: Attempt[];
  timer?: Timer;
  /** Until then, an answered dial or its handshake is left to finish alone. */
  busyUntilMs: number;
  /** It has answered before and given no link, as a frozen broker does, so it holds up no other address. */
  hasMisled: boolean;
  hasYielded: boolean;
}

/** Dials each address that the link planner wants, with back-off, until it is no longer wanted. */
export class Dialler {
  private readonly targets = new Map<string, Target>();
  private stopped = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly transport: Transport,
    private readonly handshaker: Handshaker,
  ) {}

  want(requests: ReadonlyMap<string, DialRequest>): void {
    if (this.stopped) return;
    for (const target of this.targets.values()) {
      if (requests.has(target.address)) continue;
      this.halt(target);
      this.targets.delete(target.address);
    }
    for (const [address, request] of requests) {
      const known = this.targets.get(address);
      if (known === undefined) this.begin(address, request);
      else this.amend(known, request);
    }
  }

  /** Skips the back-off of a wanted address. */
  hurry(address: string): void {
    const target = this.targets.get(address);
    if (target?.timer !== undefined && target.attempts.length === 0) this.schedule(target, 0);
  }

  /** Whether the address has answered, and may yet give a link. */
  isPromising(address: string): boolean {
    const target = this.targets.get(address);
    return target !== undefined && (target.hasYielded || target.busyUntilMs > this.nowMs);
  }

  stop(): void {
    this.want(new Map());
    this.stopped = true;
  }

  private get nowMs(): number {
    return this.runtime.clock.now();
  }

  private begin(address: string, request: DialRequest): void {
    const history = {
      failures: 0,
      attempts: [],
      busyUntilMs: -Infinity,
      hasMisled: false,
      hasYielded: false,
    };
    const target = { address, sinceMs: this.nowMs, request, ...history };
    this.targets.set(address, target);
    this.schedule(target, request.firstDelayMs);
  }

  private amend(target: Target, request: DialRequest): void {
    const before = target.request;
    target.request = request;
    const lostItsLink = before.spareFor !== undefined && request.spareFor === undefined;
    if (before.far?.pace !== request.far?.pace) target.sinceMs = this.nowMs;
    else if (!lostItsLink) return;
    this.schedule(target, request.firstDelayMs);
  }

  private drop(target: Target, isDropped: (attempt: Attempt) => boolean): void {
    const dropped = target.attempts.filter(isDropped);
    target.attempts = target.attempts.filter((attempt) => !dropped.includes(attempt));
    for (const { dial, expiry } of dropped) {
      dial.cancel();
      expiry?.cancel();
    }
  }

  private halt(target: Target): void {
    target.timer?.cancel();
    target.timer = undefined;
    this.drop(target, () => true);
  }

  private schedule(target: Target, delayMs: number): void {
    if (this.targets.get(target.address) !== target) return;
    target.timer?.cancel();
    const jitteredMs = delayMs * (0.8 + 0.2 * this.runtime.random.float());
    target.timer = this.runtime.clock.after(jitteredMs, () => this.attempt(target));
  }

  private pauseMs({ request: { far, spareFor }, sinceMs }: Target): number {
    const ageMs = this.nowMs - sinceMs;
    if (far !== undefined) return pauseAt(far.pace, ageMs);
    return spareFor === undefined && ageMs < FAST_RETRY_FOR_MS ? FAST_RETRY_MS : SLOW_RETRY_MS;
  }

  /** The other addresses of the target's site. */
  private siblingsOf(target: Target): Target[] {
    const site = target.request.far?.site;
    if (site === undefined) return [];
    return [...this.targets.values()].filter((other) => other !== target && other.request.far?.site === site);
  }

  private isHeldUp(target: Target): boolean {
    return this.siblingsOf(target).some((other) => other.busyUntilMs > this.nowMs && !other.hasMisled);
  }

  /**
   * TCP repeats a lost SYN ever more slowly, so a fresh dial notices a healed cut sooner. The oldest one is left
   * running beside the latest two, since it may merely be on a slow link.
   */
  private attempt(target: Target): void {
    const { nowMs } = this;
    if (target.busyUntilMs > nowMs || this.isHeldUp(target)) return this.schedule(target, FAST_RETRY_MS);
    target.hasMisled = target.busyUntilMs > -Infinity;
    this.drop(
      target,
      (each) => nowMs - each.startMs > (each.isAnswered ? ANSWERED_TIMEOUT_MS : DIAL_TIMEOUT_MS),
    );
    const [, second, third] = target.attempts;
    if (third !== undefined) this.drop(target, (each) => each === second);
    const dial = this.transport.dial(
      target.address,
      (result) => this.onResult(target, attempt, result),
      () => this.onAnswer(target, attempt),
    );
    const patienceMs = target.request.far?.patienceMs;
    const giveUp = (): void => {
      if (attempt.isAnswered) return;
      target.hasYielded = false;
      this.drop(target, (each) => each === attempt);
    };
    const expiry = patienceMs === undefined ? undefined : this.runtime.clock.after(patienceMs, giveUp);
    const attempt: Attempt = { dial, startMs: nowMs, isAnswered: false, expiry };
    target.attempts.push(attempt);
    this.schedule(target, this.pauseMs(target));
  }

  /** From here on a dial costs kilobytes, so only one goes on. */
  private onAnswer(target: Target, attempt: Attempt): void {
    if (!target.attempts.includes(attempt)) return;
    const { far } = target.request;
    if (this.isHeldUp(target)) return this.hangUp(target, SLOW_RETRY_MS);
    if (far?.yieldsMs !== undefined && !target.hasYielded) {
      target.hasYielded = true;
      for (const other of this.siblingsOf(target))
        if (other.request.far?.yieldsMs === undefined) this.schedule(other, 0);
      return this.hangUp(target, far.yieldsMs);
    }
    attempt.isAnswered = true;
    target.hasYielded = false;
    const leastMs = far === undefined ? FAST_RETRY_MS : 2 * SLOW_RETRY_MS;
    const allowedMs = leastMs + EXCHANGE_FACTOR * (this.nowMs - attempt.startMs);
    target.busyUntilMs = this.nowMs + Math.min(allowedMs, ANSWERED_TIMEOUT_MS);
    for (const each of target.hasMisled ? [target] : [target, ...this.siblingsOf(target)])
      this.drop(each, ({ isAnswered }) => !isAnswered);
  }

  private hangUp(target: Target, forMs: number): void {
    this.halt(target);
    this.schedule(target, forMs);
  }

  private onResult(target: Target, attempt: Attempt, result: Connection | Error): void {
    attempt.expiry?.cancel();
    target.attempts = target.attempts.filter((each) => each !== attempt);
    if (!(result instanceof Error)) return this.connected(target, result);
    this.handshaker.onDialError(target.address, result);
    target.hasYielded = false;
    this.retry(target, 0);
  }

  private connected(target: Target, connection: Connection): void {
    // A cut in mid-handshake must not stop the dialling until the handshake times out.
    this.hangUp(target, SLOW_RETRY_MS);
    const isSpare = target.request.spareFor === connection.peer;
    this.handshaker.run(connection, target.address, isSpare, (refused) =>
      this.retry(target, refused ? SLOW_RETRY_MS : 0),
    );
  }

  /** An address that is dialled briskly is tried again at once, since its broker may be starting. */
  private retry(target: Target, leastMs: number): void {
    target.busyUntilMs = Math.min(target.busyUntilMs, this.nowMs);
    const pauseMs = this.pauseMs(target);
    const soonMs = pauseMs > SLOW_RETRY_MS ? pauseMs : FIRST_RETRY_MS * 2 ** target.failures++;
    this.schedule(target, Math.max(leastMs, Math.min(soonMs, pauseMs)));
  }
}
