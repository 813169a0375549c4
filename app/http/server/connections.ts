import { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { type Clock, PendingConnections } from '../../../runtime/index.ts';
import { HttpError } from '../route.ts';

/** Node stops reading a client only once answers pile up, so requests that are slow to answer need this limit. */
const MOST_PIPELINED = 128;

/** Writes a 503 without reading the request, as there is no descriptor to spare for waiting until it has come. */
function turnAway(socket: Socket, reason: string): void {
  const body = `${JSON.stringify({ error: 'unavailable', reason })}\n`;
  const headers = `content-type: application/json\r\ncontent-length: ${body.length}\r\nconnection: close`;
  socket.end(`HTTP/1.1 503 Service Unavailable\r\n${headers}\r\n\r\n${body}`, () => socket.destroy());
}

/** Limits the server's connections, in all and for each address. At a limit, an idle one makes way for a new one. */
export class Connections {
  private readonly addresses = new Map<Socket, string>();
  private readonly counts = new Map<string, number>();
  /** The number of unanswered requests on each connection. */
  private readonly owed = new WeakMap<Socket, number>();
  /** The connections without any unanswered request. */
  private readonly idle: PendingConnections<Socket>;
  /** A failed login holds its connection for a while, so one guesser must not be able to have them all. */
  private readonly mostPerAddress: number;

  constructor(
    clock: Clock,
    private readonly most: number,
  ) {
    this.idle = new PendingConnections(clock);
    this.mostPerAddress = Math.min(most, Math.max(most >> 2, 16));
  }

  admit(socket: Socket): void {
    const address = socket.remoteAddress ?? '';
    const count = (): number => this.counts.get(address) ?? 0;
    if (count() >= this.mostPerAddress && !this.dropIdle((other) => this.addresses.get(other) === address))
      return turnAway(socket, `the limit of ${this.mostPerAddress} connections from one address is reached`);
    if (this.addresses.size >= this.most && !this.dropIdle(() => true))
      return turnAway(socket, `the limit of ${this.most} connections is reached`);
    this.addresses.set(socket, address);
    this.counts.set(address, count() + 1);
    this.idle.enter(socket);
    // Each request that waits listens for the close too, and Node would warn of a leak at ten.
    socket.setMaxListeners(2 * MOST_PIPELINED).on('close', () => this.release(socket));
  }

  has(socket: Socket): boolean {
    return this.addresses.has(socket);
  }

  /** Answers a request. Its connection doesn't count as idle meanwhile, so it can't be dropped. */
  async serve<Answer>(socket: Socket, answer: () => Promise<Answer>): Promise<Answer> {
    const owed = this.owed.get(socket) ?? 0;
    if (owed >= MOST_PIPELINED)
      throw new HttpError(
        503,
        `the limit of ${MOST_PIPELINED} unanswered requests on a connection is reached`,
      );
    this.idle.leave(socket);
    this.owed.set(socket, owed + 1);
    try {
      return await answer();
    } finally {
      const left = (this.owed.get(socket) ?? 1) - 1;
      this.owed.set(socket, left);
      if (left === 0 && this.has(socket)) this.idle.enter(socket);
    }
  }

  release(socket: Socket): void {
    const address = this.addresses.get(socket);
    if (address === undefined) return;
    this.addresses.delete(socket);
    this.idle.leave(socket);
    const count = (this.counts.get(address) ?? 0) - 1;
    if (count > 0) this.counts.set(address, count);
    else this.counts.delete(address);
  }

  private dropIdle(isWanted: (socket: Socket) => boolean): boolean {
    const socket = this.idle.takeOldest(isWanted);
    if (socket !== undefined) this.release(socket.destroy());
    return socket !== undefined;
  }
}

/**
 * A request that counts as an upgrade only if it asks for a WebSocket. Node takes any upgrade out of HTTP, but some
 * clients offer HTTP/2 that way with every request, and must be answered as usual.
 */
export class Request extends IncomingMessage {
  declare private offersUpgrade: boolean;

  get upgrade(): boolean {
    return this.offersUpgrade && this.headers.upgrade?.toLowerCase() === 'websocket';
  }

  set upgrade(offered: boolean) {
    this.offersUpgrade = offered;
  }
}
