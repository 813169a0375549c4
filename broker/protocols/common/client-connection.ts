import type { Duplex } from 'node:stream';
import type { Clock, Runtime, Timer } from '../../../runtime/index.ts';
import {
  type Alarm,
  type Caller,
  type ConnectionState,
  type Core,
  StagingAccount,
  unlimitedStaging,
} from '../../core/index.ts';

/** How long a client may take from its protocol header to an open connection. */
export const HANDSHAKE_TIMEOUT_MS = 10_000;

export interface ServeOptions {
  readonly runtime: Runtime;
  readonly core: Core;
  readonly caller: Caller;
  readonly alarm?: Alarm;
  /** How long a delivery may stay unacknowledged if its queue sets no limit. 0 or absent means for ever. */
  readonly consumerTimeoutMs?: number | undefined;
  /** This broker's name, which clients are told along with its version. */
  readonly node: string;
  readonly version: string;
}

/** Resolves at the end of this turn of the event loop. Long work waits for it, so that other clients are served. */
export const nextTurn = (clock: Clock): Promise<void> => new Promise((resolve) => clock.defer(resolve));

/**
 * The base of both protocols' connections, and the listener's view of them. It counts the work that pauses reading,
 * and has one timer, which limits the handshake at first and the wait for the client's close at last.
 */
export abstract class ClientConnection<Stream extends Duplex = Duplex> {
  /** Resolves once the connection has given back all that its client held. */
  abstract readonly closed: Promise<void>;
  protected readonly runtime: Runtime;
  /** No frame may be read while this is above 0. See `pauseFor`. */
  protected pauses = 0;
  /** The client has closed its end. Frames that it sent before may still be buffered. */
  protected inputEnded = false;
  private timer: Timer;

  constructor(
    protected readonly socket: Stream,
    protected readonly options: ServeOptions,
  ) {
    this.runtime = options.runtime;
    this.timer = this.runtime.clock.after(HANDSHAKE_TIMEOUT_MS, () =>
      this.failHandshake(`the handshake took longer than the limit of ${HANDSHAKE_TIMEOUT_MS} ms`),
    );
  }

  /** Returns undefined unless the client has logged in and the connection isn't closing. */
  abstract state(): ConnectionState | undefined;
  /** Closes the connection with an operator's reason or, without one, because the broker is shutting down. */
  abstract close(reason?: string): void;
  protected abstract failHandshake(reason: string): void;
  protected abstract resumeReading(): void;

  /** Leaves the client's later frames unread until the work is done, so that they take effect in order. */
  protected pauseFor(work: Promise<void>, onError: (error: unknown) => void): void {
    this.pauses++;
    void work.catch(onError).then(() => {
      this.pauses--;
      this.resumeReading();
    });
  }

  /** Opens the connection's account in staging, which also counts the input that has been read ahead. */
  protected openAccount(frames: { readonly heldBytes: number }): StagingAccount {
    const staging = this.options.alarm?.staging ?? unlimitedStaging(this.runtime.clock);
    return new StagingAccount(staging, () => frames.heldBytes + this.socket.readableLength);
  }

  protected setTimer(delayMs: number, run: () => void): void {
    this.timer.cancel();
    this.timer = this.runtime.clock.after(delayMs, run);
  }

  protected cancelTimer(): void {
    this.timer.cancel();
  }

  /** Destroys the socket unless the client closes it in time. */
  protected destroyAfter(delayMs: number): void {
    if (this.socket.destroyed) this.cancelTimer();
    else this.setTimer(delayMs, () => this.socket.destroy());
  }

  /** Sends FIN and reads on, because closing with unread input sends a reset, which may cost the last frames. */
  protected endSocket(lingerMs: number): void {
    if (!this.socket.destroyed) this.socket.end().resume();
    this.destroyAfter(lingerMs);
  }
}
