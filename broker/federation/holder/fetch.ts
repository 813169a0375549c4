/** Copying a backlog from one broker to another, in batches, no faster than the receiver stores it, and only
 * while the rest of it fits on the receiver's disk. */
import type { BrokerId } from '../../../topology/index.ts';
import type { IdSet, Message, ReadonlyIdSet } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import type { Needs } from '../parts.ts';
import type { Flow, FlowHandler, Op, OpOf } from '../flow/index.ts';
import { walk } from './walk.ts';

type Parts = Needs<'flows' | 'resources' | 'store'>;

/** A batch is small enough that neither end holds up its event loop for long. */
const BATCH_BYTES = 256 * 1024;
const OVERHEAD_BYTES = 256;
const BATCHES_IN_FLIGHT = 4;

export interface Receiver {
  put(op: OpOf<'put'>): void;
  /** Calls back when there is room for another batch. */
  whenReady(more: () => void): void;
  /** `complete` is true if the sender has sent every requested id that it still held. */
  ended(complete: boolean): void;
}

/** The receiving end of a fetch. */
export class Fetch implements FlowHandler {
  private flow: Flow | undefined;
  private readonly received = { messages: 0, bytes: 0 };
  /** This fetch's part of the disk space that fetches have reserved. */
  private reservedBytes = 0;
  private readonly waiting: (() => void)[] = [];
  private stopWaiting: (() => void) | undefined;

  constructor(
    private readonly parts: Parts,
    private readonly copy: Copy,
    private readonly ids: ReadonlyIdSet,
    private readonly receiver: Receiver,
  ) {}

  start(peer: BrokerId): void {
    this.flow = this.parts.flows.open(peer, { type: 'fetch', key: this.copy.key, ids: this.ids }, this);
  }

  /** Calls back, at once if it can, when the disk has room for the rest, and reserves that room. */
  whenRestFits(resume: () => void): void {
    this.waiting.push(resume);
    this.retry();
  }

  /** Ends the fetch without calling the receiver. */
  close(): void {
    this.flow?.close();
    this.stopWaiting?.();
    this.waiting.length = 0;
    this.parts.resources.unreserve(this.reservedBytes);
    this.reservedBytes = 0;
  }

  onOp(op: Op): void {
    if (op.type === 'put') {
      this.received.messages++;
      this.received.bytes += op.message.size;
      this.receiver.put(op);
    } else if (op.type === 'mark') {
      this.receiver.whenReady(() => this.flow?.send({ type: 'more' }));
    } else if (op.type === 'fetched') {
      this.close();
      this.receiver.ended(true);
    }
  }

  onClose(): void {
    this.close();
    this.receiver.ended(false);
  }

  private retry(): void {
    const { copy, ids, received } = this;
    // The second count is exact but slower. It is lower if consumers have taken part of the backlog meanwhile.
    if (
      this.reserve(ids.size - received.messages) ||
      this.reserve(ids.without(copy.held, copy.settled).size)
    ) {
      this.stopWaiting?.();
      this.stopWaiting = undefined;
      for (const resume of this.waiting.splice(0)) resume();
    } else {
      this.stopWaiting ??= this.parts.resources.changed.on(() => this.retry());
    }
  }

  /** Estimates the size of the rest from the messages so far. Before the first, it reserves one window of batches. */
  private reserve(messages: number): boolean {
    const { resources } = this.parts;
    const { received } = this;
    const bytes =
      received.messages === 0
        ? Math.min(BATCH_BYTES * BATCHES_IN_FLIGHT, resources.reserveBytes) + 1
        : (received.bytes / received.messages) * messages;
    const wantedBytes = messages > 0 ? Math.ceil(bytes) : 0;
    const fits = resources.reserve(wantedBytes, this.reservedBytes);
    this.reservedBytes = fits ? wantedBytes : 0;
    return fits;
  }
}

/** The sending end. Any broker with a copy serves a fetch, whatever its role, as a repeated message is harmless. */
class FetchSender implements FlowHandler {
  private batches = BATCHES_IN_FLIGHT;
  private batchBytes = 0;
  private waiting = false;
  private closed = false;

  constructor(
    private readonly parts: Parts,
    private readonly flow: Flow,
    private readonly copy: Copy,
    private readonly ids: IdSet,
    private readonly sent: (bytes: number) => void,
  ) {}

  onOp(op: Op): void {
    if (op.type !== 'more') return;
    this.batches++;
    if (!this.waiting) this.pump();
  }

  onClose(): void {
    this.closed = true;
  }

  readonly pump = (): void => {
    this.waiting = false;
    if (this.closed) return;
    if (this.parts.store.copies.get(this.copy.key) !== this.copy) return this.flow.close();
    while (this.batches > 0 && !this.waiting) {
      if (this.flow.congested) {
        this.waiting = true;
        return this.flow.whenClear(this.pump);
      }
      const outcome = walk(this.copy, this.ids, this.send, this.pump);
      if (outcome === 'finished') {
        this.closed = true;
        return this.flow.send({ type: 'fetched' });
      }
      if (outcome === 'loading') this.waiting = true;
      else this.endBatch();
    }
  };

  private readonly send = (source: number, counter: number, message: Message): boolean => {
    const { epoch, sequence, ageMs, returns } = this.copy.stamped(source, counter);
    this.flow.send({ type: 'put', source, counter, epoch, sequence, ageMs, returns, message });
    this.batchBytes += message.size + OVERHEAD_BYTES;
    return this.batchBytes < BATCH_BYTES;
  };

  private endBatch(): void {
    this.batches--;
    this.sent(this.batchBytes);
    this.batchBytes = 0;
    this.flow.send({ type: 'mark', mark: 0 });
  }
}

export function serveFetch(
  parts: Parts,
  flow: Flow,
  { key, ids }: OpOf<'fetch'>,
  sent: (bytes: number) => void,
): void {
  const copy = parts.store.copies.get(key);
  if (copy === undefined) return flow.close();
  const sender = new FetchSender(parts, flow, copy, ids.clone(), sent);
  flow.handler = sender;
  sender.pump();
}
