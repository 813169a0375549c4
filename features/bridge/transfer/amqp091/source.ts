/** Consumes from a queue or stream of the remote broker over AMQP 0-9-1. */
import { messageOf } from '../../../../runtime/index.ts';
import { encode, Method } from '../../../../broker/protocols/amqp091/index.ts';
import { textField } from '../../../../broker/codec/convert/index.ts';
import { Message, MessageFormat, NO_TTL } from '../../../../broker/model/index.ts';
import { encodeTable, PropertyScan, type Table, WireReader } from '../../../../broker/codec/amqp091/index.ts';
import { HEARTBEAT_MS } from '../dial.ts';
import type { BridgeAttempt } from '../attempt.ts';
import type { Source, EndConfig, Offset, Remote, Receive } from '../ends.ts';
import { MessageAssembler, MAX_PROPERTY_BYTES, NO_BODY, OFFSET_HEADER, rawMessage } from '../assembler.ts';
import { type RemoteChannel, CloseError, PRECONDITION_FAILED } from './channel.ts';
import { RemoteConnection } from './connection.ts';
import { SlowStartConsumer } from './consumer.ts';

const NO_ARGUMENTS: Table = new Map();
/** Unreadable properties are kept in a header up to this size, which clients can read. Longer ones become a part. */
const SHOWN_PROPERTY_BYTES = 32 * 1024;

/** Caches the queues that turned out not to be streams, because RabbitMQ logs an error for each such test. */
const plainQueues = new Set<string>();
const MAX_PLAIN_QUEUES = 1024;

function offsetArguments(offset: Offset): Table {
  const field =
    typeof offset === 'number' ? ({ type: 'l', value: BigInt(offset) } as const) : textField(offset);
  return new Map([[OFFSET_HEADER, field]]);
}

/** Throws if the properties can't be read. */
function messageWithoutBody(exchange: string, routingKey: string, properties: Buffer): Message {
  if (properties.length > MAX_PROPERTY_BYTES)
    throw new Error(`its properties are over the limit of ${MAX_PROPERTY_BYTES} bytes`);
  const scan = new PropertyScan();
  scan.read(new WireReader(properties));
  const { persistent, priority, expiration = '' } = scan;
  const ttlMs = /^\d{1,12}$/.test(expiration) ? Number(expiration) : NO_TTL;
  const format = MessageFormat.amqp091;
  return new Message(format, exchange, routingKey, persistent, priority, ttlMs, properties, NO_BODY);
}

/** Parses the method, header and body frames of a channel's deliveries, and feeds them to the assembler. */
class DeliveryReader {
  hasHadAny = false;
  private tag = 0;
  private exchange = '';
  private routingKey = '';
  private missingBytes = 0;

  constructor(
    private readonly assembler: MessageAssembler,
    private readonly delivered: (tag: number) => () => void,
  ) {}

  deliver(args: WireReader): void {
    args.shortText();
    this.tag = args.u64();
    args.u8();
    this.exchange = args.shortText();
    this.routingKey = args.shortText();
    this.hasHadAny = true;
  }

  header(input: WireReader): void {
    const { exchange, routingKey, assembler } = this;
    input.skip(4);
    this.missingBytes = input.u64();
    const properties = Buffer.from(input.buffer.subarray(input.offset, input.end));
    try {
      assembler.begin(messageWithoutBody(exchange, routingKey, properties));
    } catch (error) {
      const isShown = properties.length <= SHOWN_PROPERTY_BYTES;
      assembler.begin(rawMessage(exchange, routingKey, isShown ? properties : undefined), messageOf(error));
      if (!isShown) assembler.addPart(properties);
    }
    this.body(NO_BODY);
  }

  body(bytes: Buffer): void {
    this.assembler.add(bytes);
    this.missingBytes -= bytes.length;
    if (this.missingBytes <= 0) this.assembler.finish(this.delivered(this.tag));
  }
}

export function changeBindings(channel: RemoteChannel, end: EndConfig): void {
  const { queue = '', exchange, routingKeys, formerBindings = [] } = end;
  const change = (method: number, source: string, key: string): void => {
    const out = encode(method).u16(0).shortText(queue).shortText(source).shortText(key);
    channel.request((method === Method.queueBind ? out.u8(0) : out).longBytes(encodeTable(NO_ARGUMENTS)));
  };
  if (exchange !== undefined) for (const key of routingKeys) change(Method.queueBind, exchange, key);
  for (const former of formerBindings) change(Method.queueUnbind, former.exchange, former.key);
}

export async function openSource(
  remote: Remote,
  end: EndConfig,
  attempt: BridgeAttempt,
  take: Receive,
): Promise<Source> {
  const { queue = '', offset = 'next' } = end;
  const connection = new RemoteConnection(remote, attempt);
  const peer = await connection.open();
  const ready = await connection.ensureQueue(queue, end);
  const startMs = performance.now();
  // If the connection outlives the heartbeat time-out, it is healthy, and another consumer got the ready messages.
  const isOneDue = (): boolean => ready > 0 && performance.now() - startMs < 3 * HEARTBEAT_MS;
  const place = JSON.stringify([remote.url, queue]);

  async function consume(asStream: boolean): Promise<Source> {
    const assembler = new MessageAssembler(connection.socket, attempt.windowBytes, peer, asStream, take);
    const deliveries = new DeliveryReader(assembler, (tag) => consumer.delivered(tag));
    // A stream counts all its messages as ready, also those before the offset.
    const mayBeDue = !asStream || offset === 'first' || offset === 'last';
    let hasBegun = false;
    const channel = connection.channel({
      method(method, args) {
        if (method === Method.basicDeliver) return deliveries.deliver(args);
        plainQueues.delete(place);
        attempt.fail(new Error(`the other broker cancelled the consumer of ${queue}`));
      },
      header: (input) => deliveries.header(input),
      body: (bytes) => deliveries.body(bytes),
      closed: (error) => hasBegun && attempt.fail(error),
    });
    const consumer: SlowStartConsumer = new SlowStartConsumer(channel, {
      queue,
      arguments: asStream ? offsetArguments(offset) : NO_ARGUMENTS,
      firstPrefetch: asStream ? attempt.window : 1,
      window: attempt.window,
      isPrefetchLive: peer.product === 'oigy',
    });
    attempt.onEnd(() => consumer.sendAcks());
    changeBindings(channel, end);
    await consumer.start();
    hasBegun = true;
    if (!channel.isOpen) await channel.reply();
    return {
      // RabbitMQ 4 refuses an offset for any other queue. Older ones may ignore it.
      isStream: asStream && Number.parseInt(peer.version, 10) >= 4,
      isReceiving: () =>
        assembler.hasPartial ||
        connection.hasPartialFrame ||
        (mayBeDue && !deliveries.hasHadAny && isOneDue()),
    };
  }

  if (peer.product !== 'RabbitMQ' || plainQueues.has(place)) return consume(false);
  try {
    return await consume(true);
  } catch (error) {
    const isRefusal = error instanceof CloseError && error.code === PRECONDITION_FAILED;
    if (!isRefusal || !error.message.includes(OFFSET_HEADER)) throw error;
    if (plainQueues.size >= MAX_PLAIN_QUEUES) plainQueues.clear();
    plainQueues.add(place);
    return consume(false);
  }
}
