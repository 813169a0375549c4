import { connect, type Socket } from 'node:net';
import { handshake } from '../../broker/protocols/amqp091/raw-client.ts';
import { type Call, decodeContentHeader, decodeMethod, encodeCall, isAnswered } from './wire.ts';

const CAPABILITIES = ['consumer_cancel_notify', 'basic.nack', 'publisher_confirms'];
const ANSWER_PATIENCE_MS = 45_000;
const WITH_CONTENT = /^basic\.(deliver|get-ok|return)$/;
const ANSWER = /-ok$|get-empty$/;

class Channel {
  inbox: Call[] = [];
  open = true;
  answersDue = 0;
  /** The bodies that await a confirm, by tag. Undefined outside confirm mode. */
  unconfirmed: Map<number, string> | undefined;
  published = 0;
  readonly returned = new Set<string>();
  partial: { call: Call; size?: number; properties?: object; body: string } | undefined;
}

/** A client that sends any method, valid or not, and keeps what it hears. It opens channels as they are used. */
export class Connection {
  ended = false;
  private readonly socket: Socket;
  private readonly channels = new Map([[0, new Channel()]]);
  private readonly waiting = new Set<() => void>();
  private input: Buffer = Buffer.alloc(0);

  private constructor(port: number) {
    this.socket = connect({ port, host: '127.0.0.1', noDelay: true });
    this.socket.on('data', (chunk: Buffer) => this.parse(chunk));
    // A reset is one of the ways in which RabbitMQ ends a connection.
    this.socket.on('error', () => {});
    this.socket.on('close', () => {
      this.ended = true;
      for (const look of this.waiting) look();
    });
  }

  static async open(port: number) {
    const connection = new Connection(port);
    const { inbox } = connection.channels.get(0)!;
    connection.socket.write(handshake({ capabilities: CAPABILITIES }));
    await connection.until('the handshake', () => inbox.at(-1)?.method === 'connection.open-ok');
    if (connection.ended) throw new Error(`port ${port} refused the login`);
    inbox.length = 0;
    return connection;
  }

  /** Sends the calls at once. Resolves when the broker has answered, confirmed or refused them. */
  async run(id: number, calls: readonly Call[]) {
    const [{ method }] = calls;
    if (method === 'connection.drop') return this.drop();
    if (method === 'connection.close') {
      this.socket.write(encodeCall(0, calls[0]));
      return this.until(method, () => false);
    }
    const channel = await this.channel(id);
    await this.send(id, calls);
    if (channel.open && !isAnswered(calls.at(-1)!)) await this.roundTrip(id);
    await this.until('confirms', () => !channel.open || !channel.unconfirmed?.size);
  }

  /** The answer to one call, on a channel that hears nothing else. */
  async ask(id: number, call: Call): Promise<Call> {
    await this.run(id, [call]);
    return this.take(id)[0] ?? { method: 'nothing' };
  }

  /** After it, all that the broker had written to this connection has been read. */
  async roundTrip(id: number) {
    const channel = await this.channel(id);
    await this.send(id, [{ method: 'channel.flow', active: true }]);
    channel.inbox = channel.inbox.filter(({ method }) => method !== 'channel.flow-ok');
  }

  /** What a channel has heard since it was last asked. */
  take(id: number): Call[] {
    return this.channels.get(id)?.inbox.splice(0) ?? [];
  }

  drop() {
    this.socket.end();
    return this.until('the socket to close', () => false);
  }

  private async channel(id: number) {
    if (this.channels.get(id)?.open) return this.channels.get(id)!;
    const channel = new Channel();
    const unread = this.take(id);
    this.channels.set(id, channel);
    await this.send(id, [{ method: 'channel.open' }]);
    channel.inbox = unread;
    return channel;
  }

  private send(id: number, calls: readonly Call[]) {
    const channel = this.channels.get(id)!;
    for (const call of calls) {
      if (isAnswered(call)) channel.answersDue++;
      if (call.method === 'confirm.select') channel.unconfirmed ??= new Map();
      if (call.method === 'basic.publish') channel.unconfirmed?.set(++channel.published, call.body);
    }
    this.socket.write(Buffer.concat(calls.map((call) => encodeCall(id, call))));
    return this.until(
      `the answer to ${calls.at(-1)!.method}`,
      () => !channel.open || channel.answersDue <= 0,
    );
  }

  /** Also ends with the connection. */
  private until(what: string, condition: () => boolean) {
    return new Promise<void>((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error(`gave up waiting for ${what}`)), ANSWER_PATIENCE_MS);
      const look = () => {
        if (!this.ended && !condition()) return;
        clearTimeout(timer);
        this.waiting.delete(look);
        resolve();
      };
      this.waiting.add(look);
      look();
    });
  }

  private parse(chunk: Buffer) {
    this.input = Buffer.concat([this.input, chunk]);
    while (this.input.length >= 8 && this.input.length >= 8 + this.input.readUInt32BE(3)) {
      const end = 7 + this.input.readUInt32BE(3);
      this.assemble(this.input[0], this.input.readUInt16BE(1), this.input.subarray(7, end));
      this.input = this.input.subarray(end + 1);
    }
    for (const look of this.waiting) look();
  }

  private assemble(type: number, id: number, payload: Buffer) {
    const channel = this.channels.get(id)!;
    if (type === 1) {
      const call = decodeMethod(payload);
      if (WITH_CONTENT.test(call.method)) channel.partial = { call, body: '' };
      else this.hear(id, call);
      return;
    }
    const partial = channel.partial!;
    if (type === 2) Object.assign(partial, decodeContentHeader(payload));
    else partial.body += payload.toString('latin1');
    if (partial.body.length !== partial.size) return;
    const body = partial.body.replace(/\.+$/, '');
    const bytes = body === partial.body ? undefined : partial.size;
    this.hear(id, { ...partial.call, body, bytes, properties: partial.properties });
  }

  private hear(id: number, call: Call) {
    const channel = this.channels.get(id)!;
    if (call.method === 'basic.ack' || call.method === 'basic.nack') return confirm(channel, call);
    channel.inbox.push(call);
    if (ANSWER.test(call.method)) channel.answersDue--;
    if (call.method === 'basic.return') channel.returned.add(call.body);
    if (call.method.startsWith('channel.close')) channel.open = false;
    if (call.method.endsWith('.close')) this.socket.write(encodeCall(id, { method: `${call.method}-ok` }));
    if (call.method.startsWith('connection.close')) this.socket.end();
  }
}

/** How confirms are batched is up to the broker, so a cumulative one is heard as one for each publish. */
function confirm(channel: Channel, { method, tag, multiple }: Call) {
  const earlier = multiple ? Array.from(channel.unconfirmed?.keys() ?? []).filter((each) => each < tag) : [];
  for (const each of [...earlier, tag]) {
    const body = channel.unconfirmed?.get(each);
    channel.inbox.push({ method, tag: each, body, afterReturn: channel.returned.has(body!) });
    channel.unconfirmed?.delete(each);
  }
}
