/** Which connections the server takes, and which requests leave it as WebSockets. */
import { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';

const MOST_CONNECTIONS = 1024;
/** A failed login holds its connection for a while, so one guesser must not be able to have them all. */
const MOST_CONNECTIONS_PER_ADDRESS = 256;

export class Connections {
  private readonly addresses = new Map<Socket, string>();
  private readonly counts = new Map<string, number>();

  admit(socket: Socket): void {
    const address = socket.remoteAddress ?? '';
    const count = this.counts.get(address) ?? 0;
    if (count >= MOST_CONNECTIONS_PER_ADDRESS || this.addresses.size >= MOST_CONNECTIONS)
      return void socket.destroy();
    this.addresses.set(socket, address);
    this.counts.set(address, count + 1);
    socket.on('close', () => this.release(socket));
  }

  release(socket: Socket): void {
    const address = this.addresses.get(socket);
    if (address === undefined) return;
    this.addresses.delete(socket);
    const count = (this.counts.get(address) ?? 0) - 1;
    if (count > 0) this.counts.set(address, count);
    else this.counts.delete(address);
  }
}

/**
 * Node gives up a connection whose request has `upgrade` set, whatever the protocol. Some clients offer HTTP/2
 * that way with every request, and must be answered as if they hadn't.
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
