import { connect, isIP, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { messageOf } from '../../runtime/index.ts';

const ANSWER_PATIENCE_MS = 20_000;
const CLOSE_PATIENCE_MS = 1000;
const BATCH_BYTES = 128 * 1024;
export const LARGEST_FRAME_BYTES = 1024 * 1024;

export interface Login {
  readonly host: string;
  readonly port: number;
  readonly secure: boolean;
  readonly vhost: string;
  /** The response of SASL PLAIN. */
  readonly plain: Buffer;
}

export function loginOf(url: string): Login {
  const { protocol, hostname, port, username, password, pathname } = new URL(url);
  const secure = protocol === 'amqps:';
  const [user, secret] = username === '' ? ['guest', 'guest'] : [username, password].map(decodeURIComponent);
  return {
    host: hostname.replace(/^\[|\]$/g, ''),
    port: Number(port || (secure ? 5671 : 5672)),
    secure,
    vhost: decodeURIComponent(pathname.slice(1)) || '/',
    plain: Buffer.from(`\0${user}\0${secret}`),
  };
}

/** A client's socket, as both protocols use it: frames are read in place, and answers awaited by kind. */
export abstract class Line<Answer> {
  protected readonly socket: Socket;
  /** Told of the end of a line that was set up and isn't being closed. */
  private onDropped: ((reason: string) => void) | undefined;
  private inbox = Buffer.allocUnsafe(16 * 1024);
  private held = 0;
  private failure: Error | undefined;
  private readonly answers: { kind: number; answer: Answer }[] = [];
  private heard: (() => void) | undefined;

  constructor(protected readonly login: Login) {
    const { host, port, secure } = login;
    // Node sends no server name unless told to, and hosted brokers are told apart by it.
    const named = isIP(host) === 0 && { servername: host };
    this.socket = (secure ? connectTls({ host, port, ...named }) : connect({ host, port })).setNoDelay(true);
    this.socket
      .on('data', (chunk: Buffer) => this.take(chunk))
      .on('error', (error) => this.fail(error))
      .on('close', () => this.fail(new Error('the broker closed the connection')));
  }

  setReading(reading: boolean): void {
    if (reading) this.socket.resume();
    else this.socket.pause();
  }

  async close(): Promise<void> {
    this.onDropped = undefined;
    if (this.failure === undefined) await this.farewell(CLOSE_PATIENCE_MS).catch(() => undefined);
    this.fail(new Error('closed'));
  }

  /** Handles the whole frames before `end`, and returns where the first incomplete one starts. */
  protected abstract read(buffer: Buffer, end: number): number;

  protected abstract farewell(patienceMs: number): Promise<unknown>;

  /** Ends the setting up. */
  protected watch(dropped: (reason: string) => void): void {
    if (this.failure !== undefined) throw this.failure;
    this.onDropped = dropped;
  }

  /** How many messages of this size to write at once. */
  protected batchOf(bytes: number): number {
    if (this.failure !== undefined || this.socket.writableLength > BATCH_BYTES) return 0;
    return Math.ceil(BATCH_BYTES / bytes);
  }

  protected fail(error: Error): void {
    if (this.failure !== undefined) return;
    this.failure = error;
    this.socket.destroy();
    this.heard?.();
    this.onDropped?.(messageOf(error));
  }

  protected answer(kind: number, answer: Answer): void {
    if (this.answers.push({ kind, answer }) > 64) this.answers.shift();
    this.heard?.();
  }

  protected async expect(kind: number, patienceMs = ANSWER_PATIENCE_MS): Promise<Answer> {
    const timer = setTimeout(() => this.fail(new Error("the broker doesn't answer")), patienceMs);
    try {
      for (;;) {
        const at = this.answers.findIndex((each) => each.kind === kind);
        if (at >= 0) return (this.answers.splice(at, 1)[0] as { answer: Answer }).answer;
        if (this.failure !== undefined) throw this.failure;
        await new Promise<void>((resolve) => (this.heard = resolve));
      }
    } finally {
      clearTimeout(timer);
    }
  }

  private take(chunk: Buffer): void {
    const end = this.held + chunk.length;
    if (end > this.inbox.length) this.inbox = Buffer.concat([this.inbox.subarray(0, this.held)], end * 2);
    this.inbox.set(chunk, this.held);
    try {
      const used = this.read(this.inbox, end);
      if (used > 0) this.inbox.copyWithin(0, used, end);
      this.held = end - used;
    } catch (error) {
      this.fail(error as Error);
    }
  }
}
