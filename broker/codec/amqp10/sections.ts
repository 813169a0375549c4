import { DecodeError } from '../../../runtime/index.ts';
import { Code } from './descriptors.ts';
import { ValueReader } from './reader.ts';
import type { Entry, Value } from './value.ts';

/** The positions of fields in a message's header section and, below, in its properties section. */
export const HeaderField = { durable: 0, priority: 1, ttl: 2, firstAcquirer: 3, deliveryCount: 4 } as const;
export const Property = {
  messageId: 0,
  userId: 1,
  to: 2,
  subject: 3,
  replyTo: 4,
  correlationId: 5,
  contentType: 6,
  contentEncoding: 7,
  creationTime: 9,
  groupId: 10,
} as const;

const NONE: readonly never[] = [];
/** Joining a body's data sections takes memory for each of them, even an empty one, so their number is limited. */
const MAX_SECTIONS = 16_384;

class OrderError extends DecodeError {}

/** Reads the descriptor of a message's next section. `count` is the number of that section, from 1. */
function sectionCode(input: ValueReader, count: number): number {
  if (count > MAX_SECTIONS) throw new DecodeError(`a message has over ${MAX_SECTIONS} sections`);
  const code = input.descriptor();
  if (code < Code.header || code > Code.footer) throw new DecodeError('a message has an unknown section');
  return code;
}

/** Puts sections in the specification's order. The sort is stable, so those of a body keep their own order. */
function sorted(bytes: Buffer): Buffer {
  const input = new ValueReader(bytes);
  const sections: { code: number; bytes: Buffer }[] = [];
  while (input.remaining > 0) {
    const start = input.offset;
    const code = sectionCode(input, sections.length + 1);
    input.skipValue();
    sections.push({ code, bytes: bytes.subarray(start, input.offset) });
  }
  return Buffer.concat(sections.sort((a, b) => a.code - b.code).map((section) => section.bytes));
}

/** Parses a 1.0 message, or a run of its sections, without decoding the body. An absent section reads as empty. */
export class Sections {
  header: readonly Value[] = NONE;
  annotations: readonly Entry[] = NONE;
  properties: readonly Value[] = NONE;
  applicationProperties: readonly Entry[] = NONE;
  /** The offset of the bare message, which is the part that a broker must pass on unchanged. */
  bareStart = 0;
  bodyStart = 0;
  /** The code of the body's sections, or 0 if there are none. */
  bodyCode = 0;

  /** Throws a `DecodeError` unless the bytes are sections in the specification's order. */
  constructor(readonly bytes: Buffer) {
    const input = new ValueReader(bytes);
    let previous = 0;
    for (let count = 1; input.remaining > 0; count++) {
      const code = sectionCode(input, count);
      const repeatable = code === Code.data || code === Code.amqpSequence;
      if (code < previous || (code === previous && !repeatable)) {
        throw new OrderError("a message's sections are repeated or out of order");
      }
      this.read(code, input);
      if (code < Code.properties) this.bareStart = input.offset;
      if (code < Code.data) this.bodyStart = input.offset;
      previous = code;
    }
  }

  /**
   * Parses what a client sent. Some clients put the properties before the annotations, which RabbitMQ accepts. The
   * sections of such a message are sorted, with their bytes unchanged, so that what is stored and delivered is in
   * order.
   */
  static inAnyOrder(bytes: Buffer): Sections {
    try {
      return new Sections(bytes);
    } catch (error) {
      if (!(error instanceof OrderError)) throw error;
      return new Sections(sorted(bytes));
    }
  }

  /** The contents of the data sections, joined. */
  data(): Buffer {
    const input = new ValueReader(this.bytes, this.bodyStart);
    const parts: Buffer[] = [];
    while (input.remaining > 0 && input.descriptor() === Code.data) parts.push(input.value().value as Buffer);
    return (parts.length === 1 ? parts[0] : undefined) ?? Buffer.concat(parts);
  }

  /** Decodes an amqp-value body. The constructor only stepped over it, so this may still throw a `DecodeError`. */
  bodyValue(): Value | undefined {
    if (this.bodyCode !== Code.amqpValue) return undefined;
    const input = new ValueReader(this.bytes, this.bodyStart);
    input.descriptor();
    return input.value();
  }

  private read(code: number, input: ValueReader): void {
    if (code === Code.header) this.header = input.list();
    else if (code === Code.messageAnnotations) this.annotations = input.map();
    else if (code === Code.properties) this.properties = input.list();
    else if (code === Code.applicationProperties) this.applicationProperties = input.map();
    else if (code === Code.deliveryAnnotations || code === Code.footer) input.skipValue();
    else this.skipBody(code, input);
  }

  private skipBody(code: number, input: ValueReader): void {
    if (this.bodyCode !== 0 && this.bodyCode !== code)
      throw new DecodeError('a message has two kinds of body');
    this.bodyCode = code;
    const type = input.skipValue();
    if (code === Code.data && type !== 'binary') throw new DecodeError(`a data section holds a ${type}`);
  }
}
