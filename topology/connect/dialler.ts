import type { Runtime, Timer } from '../../runtime/index.ts';
import type { BrokerId } from '../mesh.ts';
import type { Connection, Dial, Transport } from '../transport.ts';
import type { Handshaker } from './handshaker.ts';

const FIRST_RETRY_MS = 50;
/** The longest pause between dials for the first ten minutes, while a network cut may be about to heal. */
const FAST_RETRY_MS = 800;
const FAST_RETRY_FOR_MS = 10 * 60_000;
const SLOW_RETRY_MS = 3000;
const DIAL_TIMEOUT_MS = 15_000;

export interface DialRequest {
  /** Who is expected there, if the aim is a further link to a neighbour. */
  readonly spareFor?: BrokerId;
  readonly firstDelayMs: number;
}

interface Attempt {
  readonly dial: Dial;
  readonly startMs: number;
}

interface Target {
  readonly address: string;
  readonly sinceMs: number;
  request: DialRequest;
  failures: number;
  attempts: Attempt[];
  timer?: Timer;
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
      const lostItsLink = known?.request.spareFor !== undefined && request.spareFor === undefined;
      const target = known ?? {
        address,
        sinceMs: this.runtime.clock.now(),
        request,
        failures: 0,
        attempts: [],
      };
      target.request = request;
      this.targets.set(address, target);
      if (known === undefined || lostItsLink) this.schedule(target, request.firstDelayMs);
    }
  }

  /** Skips the back-off of a wanted address. */
  hurry(address: string): void {
    const target = this.targets.get(address);
    if (target?.timer !== undefined && target.attempts.length === 0) this.schedule(target, 0);
  }

  stop(): void {
    this.want(new Map());
    this.stopped = true;
  }

  private halt(target: Target): void {
    target.timer?.cancel();
    target.timer = undefined;
    for (const { dial } of target.attempts.splice(0)) dial.cancel();
  }

  private schedule(target: Target, delayMs: number): void {
    if (this.targets.get(target.address) !== target) return;
    target.timer?.cancel();
    const jitteredMs = delayMs * (0.8 + 0.2 * this.runtime.random.float());
    target.timer = this.runtime.clock.after(jitteredMs, () => this.attempt(target));
  }

  private longestDelayMs(target: Target): number {
    const urgent = target.request.spareFor === undefined;
    return urgent && this.runtime.clock.now() - target.sinceMs < FAST_RETRY_FOR_MS
      ? FAST_RETRY_MS
      : SLOW_RETRY_MS;
  }

  /**
   * TCP repeats a lost SYN ever more slowly, so a fresh dial notices a healed cut sooner. The oldest
   * one is left running beside the latest two, since it may merely be on a slow link.
   */
  private attempt(target: Target): void {
    const startMs = this.runtime.clock.now();
    const { attempts } = target;
    if (startMs - (attempts[0]?.startMs ?? startMs) > DIAL_TIMEOUT_MS) attempts.shift()?.dial.cancel();
    if (attempts.length >= 3) attempts.splice(1, 1)[0]?.dial.cancel();
    const dial = this.transport.dial(target.address, (result) => {
      target.attempts = target.attempts.filter((attempt) => attempt.dial !== dial);
      if (result instanceof Error) {
        this.handshaker.onDialError(target.address, result);
        this.retry(target);
      } else this.connected(target, result);
    });
    attempts.push({ dial, startMs });
    this.schedule(target, this.longestDelayMs(target));
  }

  private connected(target: Target, connection: Connection): void {
    this.halt(target);
    // A cut in mid-handshake must not stop the dialling until the handshake times out.
    this.schedule(target, SLOW_RETRY_MS);
    this.handshaker.run(connection, target.address, target.request.spareFor === connection.peer, (refused) =>
      refused ? this.schedule(target, SLOW_RETRY_MS) : this.retry(target),
    );
  }

  private retry(target: Target): void {
    this.schedule(target, Math.min(FIRST_RETRY_MS * 2 ** target.failures++, this.longestDelayMs(target)));
  }
}
