import { DecodeError, messageOf, type Runtime, type Timer } from '../../../runtime/index.ts';
import { toAmqp091 } from '../../../broker/codec/convert/index.ts';
import type { Client } from '../../../broker/core/index.ts';
import type { Message } from '../../../broker/model/index.ts';
import { OwnedAttempt } from './attempt.ts';
import { Carrier, type CarrierHost } from './carrier.ts';
import { CONNECT_MS } from './dial.ts';
import type { Inlet, Node, Outlet, Peer, Remote, Taken } from './ends.ts';
import { localInlet, localOutlet, setAside } from './local.ts';
import { federationSite, forTarget, type Site, siteOf } from './stamps.ts';
import { type OffsetStore, SourceReader } from './stream.ts';

const FIRST_RETRY_MS = 100;
const LAST_RETRY_MS = 5000;
const LAST_FRUITLESS_RETRY_MS = 3_600_000;
const STALL_MS = 10_000;
const WINDOW_BYTES = 8 * 1024 * 1024;

export interface Course {
  /** For the other broker's list of connections. */
  readonly name: string;
  readonly direction: 'in' | 'out';
  /** Of several URLs, the next is tried when one can't be used. */
  readonly remote: Omit<Remote, 'url'> & { readonly url: string | readonly string[] };
  /** It always has a queue, unless it has an address. */
  readonly source: Node;
  readonly target: Node;
  readonly window: number;
  /** The queue here for messages that can't be carried. */
  readonly refusedQueue: string;
}

export interface PumpHost {
  readonly runtime: Runtime;
  /** Without it, a stream is read from its `offset` at every connection. */
  readonly offsets?: OffsetStore;
  /** The share of their full size that windows have on this broker, from its memory limit. */
  readonly windowShare?: number | undefined;
  /** The most bytes that a queue here takes, even when it is empty. */
  capacityOf?(queue: string): number;
  /** Tells this federation and vhost from all others. */
  here(): string;
  /** With the permissions of a user, or else with all. */
  connect(user?: string): Client;
  /** Its state or reason changed. */
  changed(): void;
}

/** An attempt, and its parts as they are opened. */
interface Run {
  readonly attempt: OwnedAttempt;
  carrier?: Carrier;
  inlet?: Inlet;
}

/** Keeps a bridge connected: it opens both ends, has a carrier work between them, and begins again after a failure. */
export class Pump {
  state: 'starting' | 'running' | 'waiting' = 'starting';
  reason: string | undefined;
  readonly counts = { forwarded: 0, refused: 0, looped: 0 };
  private readonly urls: readonly string[];
  private urlIndex = 0;
  /** The URLs that have failed in a row, since the last pause. */
  private deadUrls = 0;
  private attempt: OwnedAttempt | undefined;
  private timer: Timer | undefined;
  private retryMs = FIRST_RETRY_MS;
  /** The attempts in a row in which the other broker sent a message, and none was carried. */
  private fruitless = 0;
  private suspects = 0;

  constructor(
    private readonly host: PumpHost,
    private readonly course: Course,
  ) {
    this.urls = [course.remote.url].flat();
    this.begin();
  }

  stop(): void {
    this.timer?.cancel();
    this.attempt?.end();
  }

  /** Ends a pause between attempts. */
  retryNow(): void {
    if (!this.attempt?.isOver) return;
    this.timer?.cancel();
    this.begin();
  }

  private begin(): void {
    const { window, direction, remote } = this.course;
    const attempt: OwnedAttempt = new OwnedAttempt(
      { window, windowBytes: WINDOW_BYTES * (this.host.windowShare ?? 1) },
      (error, byMessage) => void this.failed(run, error, byMessage),
      () => this.goOn(attempt),
    );
    const run: Run = { attempt };
    const needsCredit = direction === 'out' && remote.protocol === '1.0';
    this.attempt = attempt;
    this.timer = this.host.runtime.clock.after(3 * CONNECT_MS, () =>
      attempt.fail(new Error(`the other broker didn't answer${needsCredit ? ', or gave no credit' : ''}`)),
    );
    this.open(run).then(
      (carrier) => {
        if (attempt.hasFailed) return;
        this.timer?.cancel();
        this.goOn(attempt);
        this.watch(carrier);
      },
      (error: unknown) => attempt.fail(error),
    );
  }

  /** The target first, so that an outage there costs the source no redeliveries. */
  private async open(run: Run): Promise<Carrier> {
    const { attempt } = run;
    const { name, direction, source, target } = this.course;
    const remote = { ...this.course.remote, url: this.urls[this.urlIndex] as string };
    const client = this.host.connect(direction === 'in' ? target.user : source.user);
    attempt.onEnd(() => client.close());
    const other = await (remote.protocol === '1.0' ? import('./remote-10.ts') : import('./amqp091/index.ts'));
    const outlet = await (direction === 'in'
      ? localOutlet(client, target, attempt)
      : other.outlet(remote, target, name, attempt));
    const carrier = new Carrier(this.carrierHost(attempt, outlet), outlet, this.suspects);
    if (attempt.hasFailed) return carrier;
    run.carrier = carrier;
    attempt.onEnd(() => carrier.stop());
    const take = (taken: Taken): void => {
      try {
        if (!attempt.hasFailed) carrier.take(taken);
      } catch (error) {
        attempt.fail(error);
      }
    };
    if (direction === 'out') {
      await localInlet(client, source, attempt, take);
      return carrier;
    }
    const reader = new SourceReader(this.host.runtime.clock, this.host.offsets, attempt, (offset, ...rest) =>
      other.inlet(remote, { ...source, offset }, name, ...rest),
    );
    const { offset: start = 'next' } = source;
    run.inlet = await reader.open(start, take);
    if (run.inlet.isStream) await reader.secure(start);
    return carrier;
  }

  private carrierHost(attempt: OwnedAttempt, outlet: Outlet): CarrierHost {
    const { host, course } = this;
    const { direction, source, target } = course;
    let there: Site | undefined;
    const siteAt = (peer: Peer | undefined): Site =>
      peer === undefined ? federationSite(host.here()) : (there ??= siteOf(this.urls, peer));
    const converts = direction === 'out' && course.remote.protocol === '0-9-1';
    return {
      clock: host.runtime.clock,
      prepare({ message, peer, flaw }) {
        if (flaw !== undefined) return { refused: flaw };
        try {
          const crossing = { source, from: siteAt(peer), target, to: siteAt(outlet.peer) };
          return forTarget(converts ? toAmqp091(message) : message, crossing);
        } catch (error) {
          if (!(error instanceof DecodeError)) throw error;
          return { refused: error.message };
        }
      },
      neverFits(message) {
        const capacity = direction === 'in' && target.queue ? host.capacityOf?.(target.queue) : undefined;
        return message.body.length > (capacity ?? Infinity)
          ? `it is larger than the ${capacity} bytes that ${target.queue} can hold`
          : undefined;
      },
      setAside: (message, reason) => this.setAside(message, reason),
      finished: (fate) => {
        this.counts[fate]++;
        this.retryMs = FIRST_RETRY_MS;
        if (!attempt.hasFailed) this.goOn(attempt);
      },
      targetIsFull: () => {
        const more = attempt.hasFailed ? ', and until it takes one the source is not dialled again' : '';
        this.turn('waiting', `the target refuses messages for now${more}`);
      },
      fail: (error) => attempt.fail(error),
    };
  }

  /** A target can hold messages up without a word: by giving no credit, or by withholding its confirms. */
  private watch(carrier: Carrier): void {
    const { taken, settled } = carrier;
    this.timer = this.host.runtime.clock.after(STALL_MS, () => {
      this.watch(carrier);
      if (taken > settled && carrier.settled === settled && this.state === 'running')
        this.turn('waiting', `the target has confirmed nothing for ${STALL_MS / 1000} s`);
    });
  }

  private async setAside(message: Message, reason: string): Promise<void> {
    const { refusedQueue: queue, name } = this.course;
    const client = this.host.connect();
    try {
      await setAside(client, queue, message, reason);
    } finally {
      client.close();
    }
    if (this.counts.refused === 0)
      this.host.runtime.log.warn({ bridge: name, queue, reason }, 'a bridge set a message aside');
  }

  private async failed({ attempt, carrier, inlet }: Run, error: unknown, byMessage = false): Promise<void> {
    const { clock, random } = this.host.runtime;
    const isInbound = this.course.direction === 'in';
    const reason = messageOf(error).slice(0, 300);
    const wasReceiving = inlet?.isReceiving() === true;
    this.timer?.cancel();
    this.turn('waiting', reason);
    await (isInbound ? carrier?.drain() : carrier?.abandon(byMessage ? reason : undefined));
    if (attempt.isOver) return;
    attempt.end();
    this.suspects = carrier?.suspects ?? this.suspects;

    const { taken = 0, settled = 0 } = carrier ?? {};
    const isFruitless = isInbound && settled === 0 && (taken > 0 || wasReceiving) && !inlet?.isStream;
    if (isFruitless) this.fruitless++;
    else if (settled > 0) this.fruitless = 0;
    const delayMs = isFruitless ? this.fruitlessDelayMs(reason) : this.delayMs(settled > 0);
    if (settled === 0) this.urlIndex = (this.urlIndex + 1) % this.urls.length;
    this.timer = clock.after(delayMs * (0.75 + random.float() / 4), () => this.begin());
  }

  /** There is no pause until each URL has been tried. */
  private delayMs(hasCarried: boolean): number {
    if (!hasCarried && ++this.deadUrls < this.urls.length) return 0;
    const { retryMs } = this;
    this.deadUrls = 0;
    this.retryMs = Math.min(2 * retryMs, LAST_RETRY_MS);
    return retryMs;
  }

  /**
   * Each such attempt uses up one of the deliveries that the source allows its oldest message. Doubling the pause
   * makes a quorum queue's 20 last for hours, and adds no more to an outage than it has lasted already.
   */
  private fruitlessDelayMs(reason: string): number {
    const delayMs = Math.min(FIRST_RETRY_MS * 2 ** this.fruitless, LAST_FRUITLESS_RETRY_MS);
    if (delayMs > LAST_RETRY_MS) {
      const pause = `the next try is within ${Math.ceil(delayMs / 1000)} s`;
      this.turn(
        'waiting',
        `${reason}; ${this.fruitless} connections in a row carried no message, so ${pause}`,
      );
    }
    return delayMs;
  }

  private goOn({ blockedBy }: OwnedAttempt): void {
    this.turn(blockedBy === undefined ? 'running' : 'waiting', blockedBy);
  }

  private turn(state: Pump['state'], reason: string | undefined): void {
    if (state === this.state && reason === this.reason) return;
    this.state = state;
    this.reason = reason;
    this.host.changed();
  }
}
