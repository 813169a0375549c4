/**
 * Passes a link's data between its TCP socket and Noise's cipher directly. libp2p hands each write through four
 * streams, each with its own buffers and events, which costs a small message several times its encryption.
 *
 * The bytes on the wire are the same, and libp2p keeps the keys, the nonces and yamux's windows. Whatever isn't one
 * whole data frame in one Noise message, or would overtake something that libp2p has buffered, still goes through it.
 * Like tuning.ts, this reaches into the pinned versions.
 */
import type { Socket } from 'node:net';
import type { Connection, Stream } from '@libp2p/interface';
import { view } from '../../runtime/index.ts';
import { Unframer } from '../framing.ts';
import { writeTogether } from './tuning.ts';

/** A Noise message is a length of two bytes, the encrypted bytes and a tag. */
const NOISE_LENGTH_BYTES = 2;
const NOISE_TAG_BYTES = 16;
const LONGEST_NOISE_BYTES = 0xffff;
/** A yamux frame starts with its version, type and flags, which are all 0 for plain data, its stream and its length. */
const HEADER_BYTES = 12;
const LONGEST_DATA_BYTES = LONGEST_NOISE_BYTES - NOISE_TAG_BYTES - HEADER_BYTES;
/** Noise encrypts less than this in WebAssembly, from one buffer. It takes more as a list, which saves two copies. */
const LIST_BYTES = 1200;

type Parts = Iterable<Uint8Array> & { readonly byteLength: number };

interface Layer {
  readonly status: string;
  readonly readBufferLength: number;
  readonly writeBufferLength: number;
  onData(bytes: Uint8Array): void;
  abort(error: unknown): void;
}

interface Decoding {
  readonly decoder: { readonly buffer: { readonly byteLength: number } };
}

interface Noise extends Layer, Decoding {
  readonly stream: Layer & { readonly socket: Socket };
  readonly handshake: {
    encrypt(plain: Uint8Array): Uint8Array;
    encrypt(plain: Parts): Parts;
    decrypt(sealed: Uint8Array, into: Uint8Array): Uint8Array;
  };
}

interface YamuxStream extends Layer {
  readonly streamId: number;
  sendWindowCapacity: number;
  recvWindowCapacity: number;
  getSendFlags(): number;
  sendWindowUpdate(): void;
}

const joined = Buffer.allocUnsafeSlow(LIST_BYTES);
const header = joined.subarray(0, HEADER_BYTES);

export class Shortcut {
  private readonly muxer: Decoding & { readonly maConn: Noise };
  private readonly noise: Noise;
  private readonly stream: YamuxStream;
  private readonly unframer = new Unframer(LONGEST_NOISE_BYTES, NOISE_LENGTH_BYTES);
  private isReading = false;

  constructor(
    connection: Connection,
    stream: Stream,
    private readonly onData: (bytes: Buffer) => void,
  ) {
    this.muxer = (connection as unknown as { muxer: Shortcut['muxer'] }).muxer;
    this.noise = this.muxer.maConn;
    this.stream = stream as unknown as YamuxStream;
    const tcp = this.noise.stream;
    const passOn = tcp.onData.bind(tcp);
    tcp.onData = (bytes) => {
      this.isReading ||= tcp.readBufferLength + this.noise.decoder.buffer.byteLength === 0;
      if (this.isReading) this.read(bytes as Buffer);
      else passOn(bytes);
    };
  }

  canSend({ length }: Buffer): boolean {
    const { stream, noise } = this;
    return (
      length <= Math.min(LONGEST_DATA_BYTES, stream.sendWindowCapacity) &&
      stream.status === 'open' &&
      stream.writeBufferLength + noise.writeBufferLength + noise.stream.writeBufferLength === 0
    );
  }

  /** Returns whether the socket has room for more. */
  send(bytes: Buffer): boolean {
    const { stream, noise } = this;
    const byteLength = HEADER_BYTES + bytes.length;
    header.writeUInt32BE(stream.getSendFlags(), 0);
    header.writeUInt32BE(stream.streamId, 4);
    header.writeUInt32BE(bytes.length, 8);
    stream.sendWindowCapacity -= bytes.length;
    const isList = byteLength >= LIST_BYTES;
    const message = Buffer.allocUnsafe(NOISE_LENGTH_BYTES + (isList ? 0 : byteLength + NOISE_TAG_BYTES));
    message.writeUInt16BE(byteLength + NOISE_TAG_BYTES);
    if (isList) {
      const sealed = noise.handshake.encrypt(Object.assign([header, bytes], { byteLength }));
      return writeTogether(noise.stream.socket, [message, ...sealed]);
    }
    joined.set(bytes, HEADER_BYTES);
    message.set(noise.handshake.encrypt(view(joined, 0, byteLength)), NOISE_LENGTH_BYTES);
    return writeTogether(noise.stream.socket, [message]);
  }

  private read(bytes: Buffer): void {
    const { unframer, noise } = this;
    unframer.push(bytes);
    try {
      for (let sealed = unframer.next(); sealed && noise.status === 'open'; sealed = unframer.next()) {
        if (sealed.length < NOISE_TAG_BYTES) throw new Error('a Noise message is shorter than its tag');
        const plain = noise.handshake.decrypt(sealed, view(sealed, 0, sealed.length - NOISE_TAG_BYTES));
        if (plain instanceof Buffer && this.isPlainData(plain)) this.take(plain);
        else noise.onData(plain);
      }
    } catch (error) {
      noise.abort(error);
    }
  }

  private isPlainData(frame: Buffer): boolean {
    const { stream } = this;
    const length = frame.length - HEADER_BYTES;
    return (
      length > 0 &&
      length <= stream.recvWindowCapacity &&
      this.noise.readBufferLength + this.muxer.decoder.buffer.byteLength + stream.readBufferLength === 0 &&
      frame.readUInt32BE(0) === 0 &&
      frame.readUInt32BE(4) === stream.streamId &&
      frame.readUInt32BE(8) === length
    );
  }

  private take(frame: Buffer): void {
    this.stream.recvWindowCapacity -= frame.length - HEADER_BYTES;
    this.onData(view(frame, HEADER_BYTES, frame.length));
    this.stream.sendWindowUpdate();
  }
}
