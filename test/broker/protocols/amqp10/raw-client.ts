/** A 1.0 client that sends exactly what a test tells it to. It reads with rhea's codec, not the broker's. */
import { once } from 'node:events';
import { connect } from 'node:net';
import rhea from 'rhea';
import frames from 'rhea/lib/frames.js';
import terminus from 'rhea/lib/terminus.js';
import { onTestFinished } from 'vitest';

export const AMQP_HEADER = Buffer.from('AMQP\x00\x01\x00\x00', 'latin1');
export const SASL_HEADER = Buffer.from('AMQP\x03\x01\x00\x00', 'latin1');
export const outcome = {
  accepted: () => rhea.message.accepted().described(),
  released: () => rhea.message.released().described(),
  rejected: () => rhea.message.rejected({}).described(),
};

export const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');
export const encode = (body, more = {}) => rhea.message.encode({ body, ...more });
export const bodyOf = (transfer) => rhea.message.decode(transfer.payload).body;
export const stateOf = (disposition) => rhea.message.unwrap_outcome(disposition.state);
export const kindOf = (disposition) => stateOf(disposition).constructor.composite_type;

export function frameOf(body, type = 0) {
  const header = Buffer.from([0, 0, 0, 0, 2, type, 0, 0]);
  header.writeUInt32BE(8 + body.length);
  return Buffer.concat([header, body]);
}

export function bytesOf(name, fields = {}, payload?, channel = 0) {
  const performative = frames[name](fields);
  const sasl = name.startsWith('sasl');
  return frames.write_frame(
    sasl ? frames.sasl_frame(performative) : frames.amqp_frame(channel, performative, payload),
  );
}

export class RawClient {
  /** What has come and hasn't been taken: a frame's fields, with its `kind`, `size` and `payload`. */
  inbox = [];
  ended = false;
  closed;
  window = 100_000;
  transfersSeen = 0;
  nextId = 0;
  #buffered = Buffer.alloc(0);
  #wake = () => {};

  constructor(port) {
    this.socket = connect(port, '127.0.0.1').setNoDelay();
    this.socket.on('data', (chunk) => this.#read(chunk));
    this.socket.on('error', () => {});
    this.closed = once(this.socket, 'close').catch(() => {});
    this.socket.on('close', () => {
      this.ended = true;
      this.#wake();
    });
    onTestFinished(() => void this.socket.destroy());
  }

  /** Connected without SASL, with a session on channel 0. */
  static open(port, open = {}, begin = {}) {
    return new RawClient(port).begin(open, begin);
  }

  async begin(open = {}, begin = {}) {
    this.window = begin.incoming_window ?? this.window;
    this.nextId = begin.next_outgoing_id ?? 0;
    this.write(AMQP_HEADER).send('open', { container_id: 'raw', ...open });
    this.send('begin', {
      next_outgoing_id: this.nextId,
      incoming_window: this.window,
      outgoing_window: 100_000,
    });
    await this.next('begin');
    return this;
  }

  write(...buffers) {
    this.socket.write(Buffer.concat(buffers));
    return this;
  }

  send(name, fields, payload, channel) {
    return this.write(bytesOf(name, fields, payload, channel));
  }

  async next(kind) {
    for (;;) {
      const index = this.inbox.findIndex((frame) => frame.kind === kind);
      if (index >= 0) return this.inbox.splice(index, 1)[0];
      if (this.ended) throw new Error(`closed before a ${kind}: ${JSON.stringify(this.inbox.at(-1))}`);
      await new Promise((resolve) => (this.#wake = resolve));
    }
  }

  async several(kind, count) {
    const taken = [];
    while (taken.length < count) taken.push(await this.next(kind));
    return taken;
  }

  /** Takes all frames of a kind that the broker sent before it answered an echo. */
  async all(kind) {
    const before = this.inbox.filter((frame) => frame.kind === 'flow' && frame.handle === undefined).length;
    this.flow({ echo: true });
    for (;;) {
      const echoes = this.inbox.filter((frame) => frame.kind === 'flow' && frame.handle === undefined);
      if (echoes.length > before) break;
      if (this.ended) throw new Error('closed before the echo');
      await new Promise((resolve) => (this.#wake = resolve));
    }
    this.inbox = this.inbox.filter((frame) => frame.kind !== 'flow' || frame.handle !== undefined);
    const taken = this.inbox.filter((frame) => frame.kind === kind);
    this.inbox = this.inbox.filter((frame) => frame.kind !== kind);
    return taken;
  }

  flow(fields) {
    const session = { next_incoming_id: this.transfersSeen, incoming_window: this.window };
    return this.send('flow', {
      ...session,
      next_outgoing_id: this.nextId,
      outgoing_window: 100_000,
      ...fields,
    });
  }

  attach(handle, role, node, fields = {}) {
    const side = role ? 'source' : 'target';
    const described = terminus[side](typeof node === 'string' ? { address: node } : node).described();
    const count = role ? undefined : 0;
    this.send('attach', {
      name: `link-${handle}`,
      handle,
      role,
      [side]: described,
      initial_delivery_count: count,
      ...fields,
    });
    return this.next('attach');
  }

  /** Resolves with the first credit. */
  async sender(handle, target, fields) {
    await this.attach(handle, false, target, fields);
    return (await this.next('flow')).link_credit;
  }

  async receiver(handle, source, credit, fields) {
    const attach = await this.attach(handle, true, source, fields);
    if (credit > 0) this.flow({ handle, delivery_count: 0, link_credit: credit });
    return attach;
  }

  /** The first frame of a new delivery. */
  transferBytes(handle, payload, fields = {}) {
    const id = this.nextId;
    this.nextId = (id + 1) >>> 0;
    return bytesOf(
      'transfer',
      { handle, delivery_id: id, delivery_tag: Buffer.from(`${id}`), message_format: 0, ...fields },
      payload,
    );
  }

  transfer(handle, payload, fields) {
    return this.write(this.transferBytes(handle, payload, fields));
  }

  /** Sends messages, and resolves with the kind of each one's outcome. */
  async publish(handle, ...payloads) {
    const first = this.nextId;
    this.write(...payloads.map((payload) => this.transferBytes(handle, payload)));
    const kinds = new Map();
    while (kinds.size < payloads.length) {
      const disposition = await this.next('disposition');
      for (let id = disposition.first; id <= disposition.last; id++) kinds.set(id, kindOf(disposition));
    }
    return payloads.map((_, index) => kinds.get((first + index) >>> 0));
  }

  settle(first, state, fields = {}) {
    return this.send('disposition', { role: true, first, settled: true, state, ...fields });
  }

  #read(chunk) {
    let rest = Buffer.concat([this.#buffered, chunk]);
    while (rest.length >= 8) {
      const isHeader = rest.toString('latin1', 0, 4) === 'AMQP';
      const size = isHeader ? 8 : rest.readUInt32BE();
      if (rest.length < size) break;
      const bytes = rest.subarray(0, size);
      this.inbox.push(isHeader ? { kind: 'header', bytes } : this.#plain(frames.read_frame(bytes)));
      rest = rest.subarray(size);
    }
    this.#buffered = rest;
    this.#wake();
  }

  #plain({ performative, payload, size }) {
    if (!performative) return { kind: 'heartbeat' };
    const frame = { kind: performative.constructor.toString().split('#')[0], size, payload };
    for (const name in performative) {
      if (typeof performative[name] !== 'function') frame[name] = performative[name] ?? undefined;
    }
    if (frame.kind === 'transfer') this.transfersSeen++;
    if (frame.kind === 'disposition') frame.state = rhea.types.unwrap(frame.state, true);
    if (frame.kind === 'attach') {
      frame.source = terminus.unwrap(frame.source?.descriptor?.value === 0x28 ? frame.source : null);
      frame.target = terminus.unwrap(frame.target?.descriptor?.value === 0x29 ? frame.target : null);
    }
    return frame;
  }
}
