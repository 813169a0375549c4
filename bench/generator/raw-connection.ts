import { connect, isIP, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { type Login, loginOf, messageOf } from '../../runtime/index.ts';
import type { Sending } from './driver.ts';

const ANSWER_TIMEOUT_MS = 20_000;
const CLOSE_TIMEOUT_MS = 1000;
const BATCH_BYTES = 128 * 1024;
export const LARGEST_FRAME_BYTES = 1024 * 1024;

/**
 * The socket of a generator's client, for both protocols. Subclasses parse frames in place from its input buffer, and
 * await the broker's replies by their kind.
 */
export abstract class RawConnection<Answer> {
  protected readonly socket: Socket;
  protected readonly login: Login;
  /** Called when the connection fails after its set-up, unless this side is closing it. */
  private onDropped: ((reason: string) => void) | undefined;
  private input = Buffer.allocUnsafe(16 * 1024);
  private held = 0;
  private failure: Error | undefined;
  private readonly answers: { kind: number; answer: Answer }[] = [];
  private notifyAnswer: (() => void) | undefined;

  constructor(url: string) {
    this.login = loginOf(url);
    const { host, port, isSecure } = this.login;
    // Node sends no server name unless told to, and hosted brokers are told apart by it.
    const named = isIP(host) === 0 && { servername: host };
    this.socket = (isSecure ? connectTls({ host, port, ...named }) : connect({ host, port })).setNoDelay(
      true,
    );
    this.socket
      .on('data', (chunk: Buffer) => this.take(chunk))
      .on('error', (error) => this.fail(error))
      .on('close', () => this.fail(new Error('the broker closed the connection')));
  }

  /** The response of SASL PLAIN. */
  protected get plain(): Buffer {
    return Buffer.from(`\0${this.login.username}\0${this.login.password}`);
  }

  setReading(reading: boolean): void {
    if (reading) this.socket.resume();
    else this.socket.pause();
  }

  async close(): Promise<void> {
    this.onDropped = undefined;
    if (this.failure === undefined) await this.closeHandshake(CLOSE_TIMEOUT_MS).catch(() => undefined);
    this.fail(new Error('closed'));
  }

  /** Handles the whole frames before `end`, and returns where the first incomplete one starts. */
  protected abstract read(buffer: Buffer, end: number): number;

  protected abstract closeHandshake(timeoutMs: number): Promise<unknown>;

  /** Marks the end of the set-up: from now on, a failure goes to `dropped`. */
  protected watch(dropped: (reason: string) => void): void {
    if (this.failure !== undefined) throw this.failure;
    this.onDropped = dropped;
  }

  /** `watch` for a publisher, which is woken whenever it may be able to send more: at a drain, and after each read. */
  protected watchSending(sending: Sending): void {
    this.watch((reason) => sending.dropped(reason));
    this.socket.on('drain', () => sending.wake()).on('data', () => sending.wake());
  }

  /** How many messages of this size to write at once. 0 while the socket's buffer is full. */
  protected batchOf(bytes: number): number {
    if (this.failure !== undefined || this.socket.writableLength > BATCH_BYTES) return 0;
    return Math.ceil(BATCH_BYTES / bytes);
  }

  protected fail(error: Error): void {
    if (this.failure !== undefined) return;
    this.failure = error;
    this.socket.destroy();
    this.notifyAnswer?.();
    this.onDropped?.(messageOf(error));
  }

  protected answer(kind: number, answer: Answer): void {
    if (this.answers.push({ kind, answer }) > 64) this.answers.shift();
    this.notifyAnswer?.();
  }

  protected async expect(kind: number, timeoutMs = ANSWER_TIMEOUT_MS): Promise<Answer> {
    const timer = setTimeout(() => this.fail(new Error("the broker doesn't answer")), timeoutMs);
    try {
      for (;;) {
        const at = this.answers.findIndex((each) => each.kind === kind);
        if (at >= 0) return (this.answers.splice(at, 1)[0] as { answer: Answer }).answer;
        if (this.failure !== undefined) throw this.failure;
        await new Promise<void>((resolve) => (this.notifyAnswer = resolve));
      }
    } finally {
      clearTimeout(timer);
    }
  }

  private take(chunk: Buffer): void {
    const end = this.held + chunk.length;
    if (end > this.input.length) this.input = Buffer.concat([this.input.subarray(0, this.held)], end * 2);
    this.input.set(chunk, this.held);
    try {
      const used = this.read(this.input, end);
      if (used > 0) this.input.copyWithin(0, used, end);
      this.held = end - used;
    } catch (error) {
      this.fail(error as Error);
    }
  }
}
