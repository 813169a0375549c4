import { DecodeError, messageOf, type Runtime, type Timer } from '../../../runtime/index.ts';
import { toAmqp091 } from '../../../broker/codec/convert/index.ts';
import type { Client } from '../../../broker/core/index.ts';
import type { Message } from '../../../broker/model/index.ts';
import { BridgeAttempt } from './attempt.ts';
import { Forwarder, type ForwarderHost } from './forwarder.ts';
import { CONNECT_MS } from './dial.ts';
import type { BridgeConfig, Peer, Received, Source, Target } from './ends.ts';
import { openLocalSource, openLocalTarget, setAside } from './local.ts';
import { federationSite, forTarget, type Site, siteOf } from './loop-guard.ts';
import { type OffsetStore, SourceReader } from './stream.ts';

const FIRST_RETRY_MS = 100;
const MAX_RETRY_MS = 5000;
const MAX_FRUITLESS_RETRY_MS = 3_600_000;
const STALL_MS = 10_000;
const WINDOW_BYTES = 8 * 1024 * 1024;

interface PumpHost {
  readonly runtime: Runtime;
  /** Without this store, a stream is read from its configured `offset` on every connection. */
  readonly offsets?: OffsetStore;
  /** The factor by which this broker's memory limit shrinks its windows, from 0 to 1. */
  readonly windowShare?: number | undefined;
  /** The size of the largest message that a local queue accepts when it is empty. */
  capacityOf?(queue: string): number;
  /** A name that distinguishes this federation and vhost from all others, for the loop guard. */
  localSite(): string;
  /** Connects to the local broker with the permissions of a user, or with all permissions. */
  connect(user?: string): Client;
  /** Called when the pump's state or reason has changed. */
  changed(): void;
}

/** An attempt, and its parts as they are opened. */
interface Run {
  readonly attempt: BridgeAttempt;
  forwarder?: Forwarder;
  sourceEnd?: Source;
}

/** Keeps one bridge running: it opens both ends, puts a `Forwarder` between them, and reconnects with a back-off. */
export class Pump {
  state: 'starting' | 'running' | 'waiting' = 'starting';
  reason: string | undefined;
  readonly counts = { forwarded: 0, refused: 0, looped: 0 };
  private readonly urls: readonly string[];
  private urlIndex = 0;
  /** How many URLs have failed in a row since the last pause. */
  private deadUrls = 0;
  private attempt: BridgeAttempt | undefined;
  private timer: Timer | undefined;
  private retryMs = FIRST_RETRY_MS;
  /** How many attempts in a row were sent a message by the remote broker, and forwarded none. */
  private fruitless = 0;
  private suspects = 0;

  constructor(
    private readonly host: PumpHost,
    private readonly config: BridgeConfig,
  ) {
    this.urls = [config.remote.url].flat();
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
    const { window, direction, remote } = this.config;
    const attempt: BridgeAttempt = new BridgeAttempt(
      { window, windowBytes: WINDOW_BYTES * (this.host.windowShare ?? 1) },
      (error, byMessage) => void this.failed(run, error, byMessage),
      () => this.resume(attempt),
    );
    const run: Run = { attempt };
    const needsCredit = direction === 'out' && remote.protocol === '1.0';
    this.attempt = attempt;
    this.timer = this.host.runtime.clock.after(3 * CONNECT_MS, () =>
      attempt.fail(new Error(`the other broker didn't answer${needsCredit ? ', or gave no credit' : ''}`)),
    );
    this.open(run).then(
      (forwarder) => {
        if (attempt.hasFailed) return;
        this.timer?.cancel();
        this.resume(attempt);
        this.watchForStall(forwarder);
      },
      (error: unknown) => attempt.fail(error),
    );
  }

  /** Opens the target first, so that an outage there causes no redeliveries at the source. */
  private async open(run: Run): Promise<Forwarder> {
    const { attempt } = run;
    const { direction, source, target } = this.config;
    const remote = { ...this.config.remote, url: this.urls[this.urlIndex] as string };
    const client = this.host.connect(direction === 'in' ? target.user : source.user);
    attempt.onEnd(() => client.close());
    const other = await (remote.protocol === '1.0' ? import('./amqp10.ts') : import('./amqp091/index.ts'));
    const targetEnd = await (direction === 'in'
      ? openLocalTarget(client, target, attempt)
      : other.openTarget(remote, target, attempt));
    const forwarder = new Forwarder(this.forwarderHost(attempt, targetEnd), targetEnd, this.suspects);
    if (attempt.hasFailed) return forwarder;
    run.forwarder = forwarder;
    attempt.onEnd(() => forwarder.stop());
    const take = (received: Received): void => {
      try {
        if (!attempt.hasFailed) forwarder.take(received);
      } catch (error) {
        attempt.fail(error);
      }
    };
    if (direction === 'out') {
      await openLocalSource(client, source, attempt, take);
      return forwarder;
    }
    const reader = new SourceReader(this.host.runtime.clock, this.host.offsets, attempt, (offset, ...rest) =>
      other.openSource(remote, { ...source, offset }, ...rest),
    );
    const { offset: start = 'next' } = source;
    run.sourceEnd = await reader.open(start, take);
    if (run.sourceEnd.isStream) await reader.ensureResumable(start);
    return forwarder;
  }

  private forwarderHost(attempt: BridgeAttempt, targetEnd: Target): ForwarderHost {
    const { host, config } = this;
    const { direction, source, target } = config;
    let remoteSite: Site | undefined;
    const siteAt = (peer: Peer | undefined): Site =>
      peer === undefined ? federationSite(host.localSite()) : (remoteSite ??= siteOf(this.urls, peer));
    const converts = direction === 'out' && config.remote.protocol === '0-9-1';
    return {
      clock: host.runtime.clock,
      prepare({ message, peer, defect }) {
        if (defect !== undefined) return { refused: defect };
        try {
          const crossing = { source, from: siteAt(peer), target, to: siteAt(targetEnd.peer) };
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
        if (!attempt.hasFailed) this.resume(attempt);
      },
      targetIsFull: () => {
        const more = attempt.hasFailed ? ', and until it takes one the source is not dialled again' : '';
        this.setState('waiting', `the target refuses messages for now${more}`);
      },
      fail: (error) => attempt.fail(error),
    };
  }

  /** Reports a target that stalls silently, by giving no credit or by withholding its confirms. */
  private watchForStall(forwarder: Forwarder): void {
    const { accepted, settled } = forwarder;
    this.timer = this.host.runtime.clock.after(STALL_MS, () => {
      this.watchForStall(forwarder);
      if (accepted > settled && forwarder.settled === settled && this.state === 'running')
        this.setState('waiting', `the target has confirmed nothing for ${STALL_MS / 1000} s`);
    });
  }

  private async setAside(message: Message, reason: string): Promise<void> {
    const { refusedQueue: queue, remote } = this.config;
    const client = this.host.connect();
    await setAside(client, queue, message, reason).finally(() => client.close());
    if (this.counts.refused === 0)
      this.host.runtime.log.warn({ bridge: remote.name, queue, reason }, 'a bridge set a message aside');
  }

  private async failed(
    { attempt, forwarder, sourceEnd }: Run,
    error: unknown,
    byMessage = false,
  ): Promise<void> {
    const { clock, random } = this.host.runtime;
    const isInbound = this.config.direction === 'in';
    const reason = messageOf(error).slice(0, 300);
    const wasReceiving = sourceEnd?.isReceiving() === true;
    this.timer?.cancel();
    this.setState('waiting', reason);
    await (isInbound ? forwarder?.drain() : forwarder?.abandon(byMessage ? reason : undefined));
    if (attempt.isOver) return;
    attempt.end();
    this.suspects = forwarder?.suspects ?? this.suspects;

    const { accepted = 0, settled = 0 } = forwarder ?? {};
    const isFruitless = isInbound && settled === 0 && (accepted > 0 || wasReceiving) && !sourceEnd?.isStream;
    if (isFruitless) this.fruitless++;
    else if (settled > 0) this.fruitless = 0;
    const delayMs = isFruitless ? this.fruitlessDelayMs(reason) : this.delayMs(settled > 0);
    if (settled === 0) this.urlIndex = (this.urlIndex + 1) % this.urls.length;
    this.timer = clock.after(delayMs * (0.75 + random.float() / 4), () => this.begin());
  }

  /** The usual back-off. There is no pause until each URL has been tried. */
  private delayMs(hasForwarded: boolean): number {
    if (!hasForwarded && ++this.deadUrls < this.urls.length) return 0;
    const { retryMs } = this;
    this.deadUrls = 0;
    this.retryMs = Math.min(2 * retryMs, MAX_RETRY_MS);
    return retryMs;
  }

  /**
   * The back-off after a fruitless attempt, which uses up one of the deliveries that the source allows its oldest
   * message. Doubling the pause makes a quorum queue's 20 last for hours, and at most doubles the length of an outage.
   */
  private fruitlessDelayMs(reason: string): number {
    const delayMs = Math.min(FIRST_RETRY_MS * 2 ** this.fruitless, MAX_FRUITLESS_RETRY_MS);
    if (delayMs > MAX_RETRY_MS) {
      const cause = `${reason}; ${this.fruitless} connections in a row carried no message`;
      this.setState('waiting', `${cause}, so the next try is within ${Math.ceil(delayMs / 1000)} s`);
    }
    return delayMs;
  }

  private resume({ blockedBy }: BridgeAttempt): void {
    this.setState(blockedBy === undefined ? 'running' : 'waiting', blockedBy);
  }

  private setState(state: Pump['state'], reason: string | undefined): void {
    if (state === this.state && reason === this.reason) return;
    this.state = state;
    this.reason = reason;
    this.host.changed();
  }
}
