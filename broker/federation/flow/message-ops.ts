/**
 * Codecs for the three ops that are sent for every message. They are written out because the generic codec is too slow.
 */
import type { schema } from '../../../runtime/index.ts';
import { type Message, readCounter, readGrowing } from '../../model/index.ts';

interface Publish {
  readonly type: 'publish';
  readonly counter: number;
  readonly ageMs: number;
  /** The message is being sent again, so an earlier home may have delivered it already. */
  readonly again: boolean;
  readonly message: Message;
}

export function publishCodec(message: schema.Codec<Message>): schema.Codec<Publish> {
  return {
    write(out, op) {
      out.uint(op.counter);
      out.uint(op.ageMs);
      out.byte(op.again ? 1 : 0);
      message.write(out, op.message);
    },
    read: (input) => ({
      type: 'publish',
      counter: readCounter(input),
      ageMs: readGrowing(input),
      again: input.byte() !== 0,
      message: message.read(input),
    }),
  };
}

interface Deliver {
  readonly type: 'deliver';
  readonly consumer: number;
  readonly source: number;
  readonly counter: number;
  readonly redelivered: boolean;
  readonly returns: number;
  readonly message: Message;
}

export function deliverCodec(message: schema.Codec<Message>): schema.Codec<Deliver> {
  return {
    write(out, op) {
      out.uint(op.consumer);
      out.uint(op.source);
      out.uint(op.counter);
      out.byte(op.redelivered ? 1 : 0);
      out.uint(op.returns);
      message.write(out, op.message);
    },
    read: (input) => ({
      type: 'deliver',
      consumer: input.uint(),
      source: input.uint(),
      counter: readCounter(input),
      redelivered: input.byte() !== 0,
      returns: readGrowing(input),
      message: message.read(input),
    }),
  };
}

interface Put {
  readonly type: 'put';
  readonly source: number;
  readonly counter: number;
  readonly epoch: number;
  readonly sequence: number;
  readonly ageMs: number;
  readonly returns: number;
  readonly message: Message;
}

export function putCodec(message: schema.Codec<Message>): schema.Codec<Put> {
  return {
    write(out, op) {
      out.uint(op.source);
      out.uint(op.counter);
      out.uint(op.epoch);
      out.uint(op.sequence);
      out.uint(op.ageMs);
      out.uint(op.returns);
      message.write(out, op.message);
    },
    read: (input) => ({
      type: 'put',
      source: input.uint(),
      counter: readCounter(input),
      epoch: input.uint(),
      sequence: readGrowing(input),
      ageMs: readGrowing(input),
      returns: readGrowing(input),
      message: message.read(input),
    }),
  };
}
