import { DecodeError, Reader, schema } from '../../../../../runtime/index.ts';
import { type Message, messageCodec } from '../../../../model/index.ts';
import type { Op } from '../../ops.ts';
import { MOST_ROOM_BYTES } from '../room.ts';
import { Decompressor } from './compression.ts';
import { type Content, PartialContent, type Partials } from './partial-store.ts';
import { RecentTable, SHORTEST_RECENT_BYTES } from './recent-table.ts';
import {
  type KeptTransfer,
  Place,
  PLACES,
  plainOpCodec,
  recordCodec,
  type TrunkRecord,
  withBody,
} from './records.ts';

/** No sender that keeps to its room has this much in transfers, counting `TRANSFER_BYTES` more for each. */
const MOST_TRANSFER_BYTES = 16 * MOST_ROOM_BYTES;
const TRANSFER_BYTES = 256;

export interface RecordHandler {
  onOp(flow: number, op: Op): void;
  onHave(transfers: readonly KeptTransfer[]): void;
}

/** Turns a trunk's incoming frames into ops. It throws a `DecodeError` at anything that no sender would write. */
export class RecordReader {
  /** What the sender must be told of the transfers that are here already. */
  readonly have: TrunkRecord;
  private readonly decompressor = new Decompressor();
  private readonly table = new RecentTable<Content & { readonly length: number }>();
  /** By number, each with the offset of its next piece. */
  private readonly transfers = new Map<number, { readonly partial: PartialContent; offset: number }>();
  private readonly held: Set<PartialContent>;
  private transferCount = 0;
  private transferBytes = 0;
  private readonly codec = recordCodec({ write: () => {}, read: (input) => this.readMessage(input) });

  constructor(
    { inherited, held }: Partials,
    private readonly handler: RecordHandler,
  ) {
    this.held = held;
    for (const partial of inherited) this.addTransfer(partial);
    const transfers = inherited.map(({ hash, size, receivedBytes }) => ({ hash, size, receivedBytes }));
    this.have = { type: 'have', transfers };
  }

  read(frame: Buffer): void {
    const input = new Reader(this.decompressor.unpack(frame));
    while (input.remaining > 0) this.onRecord(this.codec.read(input));
  }

  private onRecord(record: TrunkRecord): void {
    switch (record.type) {
      case 'op':
        return this.handler.onOp(record.flow, record.op);
      case 'largeOp': {
        const { bytes } = this.transfer(record.transfer).partial.content();
        return this.handler.onOp(record.flow, schema.decode(plainOpCodec, bytes));
      }
      case 'have':
        return this.handler.onHave(record.transfers);
      case 'begin':
        return this.addTransfer(new PartialContent(record.hash, record.size));
      case 'piece': {
        const transfer = this.transfer(record.transfer);
        transfer.partial.add(transfer.offset, record.bytes);
        transfer.offset += record.bytes.length;
        return;
      }
      case 'drop': {
        const { partial } = this.transfer(record.transfer);
        this.transfers.delete(record.transfer);
        this.held.delete(partial);
        this.transferBytes -= partial.size + TRANSFER_BYTES;
        return;
      }
      case 'table':
        if (record.bytes > MOST_ROOM_BYTES)
          throw new DecodeError(`a table of ${record.bytes} bytes is over the limit of ${MOST_ROOM_BYTES}`);
        return this.table.resize(record.bytes);
      case 'forget':
        return this.decompressor.forget(record.context);
    }
  }

  private addTransfer(partial: PartialContent): void {
    this.transferBytes += partial.size + TRANSFER_BYTES;
    if (this.transferBytes > MOST_TRANSFER_BYTES)
      throw new DecodeError(`a trunk's transfers are over the limit of ${MOST_TRANSFER_BYTES} bytes`);
    this.transfers.set(this.transferCount++, { partial, offset: partial.receivedBytes });
    this.held.add(partial);
  }

  private transfer(number: number): { readonly partial: PartialContent; offset: number } {
    const transfer = this.transfers.get(number);
    if (transfer === undefined) throw new DecodeError(`transfer ${number} is unknown`);
    return transfer;
  }

  private readMessage(input: Reader): Message {
    const envelope = this.readContent(input);
    const body = this.readContent(input);
    if (body.made?.envelope === envelope) return body.made.message;
    const message = withBody(schema.decode(messageCodec, envelope.bytes), body.bytes);
    body.made = { envelope, message };
    return message;
  }

  private readContent(input: Reader): Content {
    const head = input.uint();
    const place = head % PLACES;
    const value = (head - place) / PLACES;
    if (place === Place.transfer) return this.transfer(value).partial.content();
    if (place === Place.here) {
      // A copy, since a view would keep its whole frame alive.
      const content = { bytes: Buffer.from(input.raw(value)), length: value };
      if (value >= SHORTEST_RECENT_BYTES) this.table.add(content);
      return content;
    }
    const content = place === Place.table ? this.table.get(value) : undefined;
    if (content === undefined) throw new DecodeError(`a message refers to ${head}, which is unknown`);
    return content;
  }
}
