import { encodeText, isText } from '../../../runtime/index.ts';
import { MAX_SHORT_TEXT_BYTES, type WireWriter } from '../../codec/amqp091/index.ts';
import type { Message } from '../../model/index.ts';
import { FRAME_END, FRAME_HEAD_BYTES, FrameType } from './frame-reader.ts';
import { MIN_FRAME_BYTES } from './limits.ts';
import { BASIC_CLASS, Method } from './methods.ts';
import type { SocketWriter } from './socket-writer.ts';

const FRAME_BYTES = FRAME_HEAD_BYTES + 1;
/** The size of a content header's class, weight and body size. */
const HEADER_BYTES = 12;
/** The size of a method id, a delivery tag and flags: a whole confirm, or a delivery without its three texts. */
const TAGGED_BYTES = 13;

/** Encodes a connection's outgoing frames straight into the blocks of its `SocketWriter`, to save a copy for each. */
export class FrameEncoder {
  maxFrameBytes = MIN_FRAME_BYTES;
  /** Set once either side has sent `connection.close`, after which no frame may be sent on a channel. */
  channelsMuted = false;

  constructor(readonly output: SocketWriter) {}

  /** Sends a method, and the message if it carries one. */
  method(channel: number, method: WireWriter, message?: Message): void {
    if (this.channelsMuted && channel !== 0) return;
    const payload = method.finish();
    this.frame(FrameType.method, channel, payload);
    if (message !== undefined) this.content(channel, message);
    this.output.countReply(FRAME_BYTES + payload.length + (message?.size ?? 0));
  }

  heartbeat(): void {
    this.frame(FrameType.heartbeat, 0, Buffer.alloc(0));
  }

  confirm(channel: number, stored: boolean, tag: number, multiple: boolean): void {
    if (this.channelsMuted) return;
    const { output } = this;
    output.reserve(FRAME_BYTES + TAGGED_BYTES);
    const { block } = output;
    let at = putHead(block, output.at, FrameType.method, channel, TAGGED_BYTES);
    at = put32(block, at, stored ? Method.basicAck : Method.basicNack);
    at = put64(block, at, tag);
    block[at++] = multiple ? 1 : 0;
    block[at++] = FRAME_END;
    output.at = at;
    output.countReply(FRAME_BYTES + TAGGED_BYTES);
  }

  deliver(channel: number, consumerTag: string, tag: number, redelivered: boolean, message: Message): void {
    const { output } = this;
    const { exchange, routingKey } = message;
    // Each of the three texts takes a length byte, and at most three bytes of UTF-8 for each UTF-16 unit.
    const textBytes = 3 + 3 * (consumerTag.length + exchange.length + routingKey.length);
    output.reserve(FRAME_BYTES + TAGGED_BYTES + Math.min(textBytes, 3 + 3 * MAX_SHORT_TEXT_BYTES));
    const { block, at: start } = output;
    let at = put32(block, start + FRAME_HEAD_BYTES, Method.basicDeliver);
    at = putText(block, at, consumerTag);
    at = put64(block, at, tag);
    block[at++] = redelivered ? 1 : 0;
    at = putText(block, at, exchange);
    at = putText(block, at, routingKey);
    putHead(block, start, FrameType.method, channel, at - start - FRAME_HEAD_BYTES);
    block[at++] = FRAME_END;
    output.at = at;
    this.content(channel, message);
  }

  private content(channel: number, { properties, body }: Message): void {
    const { output } = this;
    const bytes = 2 * FRAME_BYTES + HEADER_BYTES + properties.length + body.length;
    if (bytes > MIN_FRAME_BYTES) return this.longContent(channel, properties, body);
    output.reserve(bytes);
    const { block } = output;
    let at = putEnd(block, putHeader(block, output.at, channel, properties, body), properties);
    if (body.length > 0) at = putEnd(block, putHead(block, at, FrameType.body, channel, body.length), body);
    output.at = at;
  }

  private longContent(channel: number, properties: Buffer, body: Buffer): void {
    const { output } = this;
    output.reserve(FRAME_HEAD_BYTES + HEADER_BYTES);
    output.at = putHeader(output.block, output.at, channel, properties, body);
    this.finishFrame(properties);

    const step = this.maxFrameBytes - FRAME_BYTES;
    for (let from = 0; from < body.length; from += step) {
      const part = body.length <= step ? body : body.subarray(from, from + step);
      this.frame(FrameType.body, channel, part);
    }
  }

  private frame(type: number, channel: number, payload: Buffer): void {
    const { output } = this;
    output.reserve(FRAME_HEAD_BYTES);
    output.at = putHead(output.block, output.at, type, channel, payload.length);
    this.finishFrame(payload);
  }

  private finishFrame(rest: Buffer): void {
    const { output } = this;
    output.append(rest);
    output.reserve(1);
    output.block[output.at++] = FRAME_END;
  }
}

function putHead(block: Buffer, at: number, type: number, channel: number, size: number): number {
  block[at] = type;
  block[at + 1] = channel >>> 8;
  block[at + 2] = channel;
  return put32(block, at + 3, size);
}

/** Writes a content header up to its properties. Like every `put` function, it returns the offset after its bytes. */
function putHeader(block: Buffer, at: number, channel: number, properties: Buffer, body: Buffer): number {
  const payloadAt = putHead(block, at, FrameType.header, channel, HEADER_BYTES + properties.length);
  return put64(block, put32(block, payloadAt, BASIC_CLASS << 16), body.length);
}

/** Writes the rest of a frame's payload, and the octet that ends the frame. */
function putEnd(block: Buffer, at: number, rest: Buffer): number {
  block.set(rest, at);
  block[at + rest.length] = FRAME_END;
  return at + rest.length + 1;
}

function put32(block: Buffer, at: number, value: number): number {
  block[at] = value >>> 24;
  block[at + 1] = value >>> 16;
  block[at + 2] = value >>> 8;
  block[at + 3] = value;
  return at + 4;
}

function put64(block: Buffer, at: number, value: number): number {
  return put32(block, put32(block, at, Math.floor(value / 0x1_0000_0000)), value);
}

/** Names are short and nearly always ASCII, for which a loop beats the call into Node's encoder. */
function putText(block: Buffer, at: number, text: string): number {
  let bytes = Math.min(text.length, MAX_SHORT_TEXT_BYTES);
  for (let index = 0; index < bytes; index++) {
    const code = text.charCodeAt(index);
    if (code >= 0x80) {
      const room = Math.min(3 * text.length, MAX_SHORT_TEXT_BYTES);
      bytes = isText(text) ? block.write(text, at + 1, room) : encodeText(text).copy(block, at + 1, 0, room);
      break;
    }
    block[at + 1 + index] = code;
  }
  block[at] = bytes;
  return at + 1 + bytes;
}
