/** Copying a backlog from one broker to another, in batches, no faster than the receiver stores it. */
import type { BrokerId } from '../../../topology/index.ts';
import type { IdSet, Message, ReadonlyIdSet } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import type { Context } from '../context.ts';
import type { Flow, FlowHandler } from '../flow/flow.ts';
import type { Op, OpOf } from '../flow/ops.ts';
import { walk } from './walk.ts';

/** Small enough that a batch is a short slice of a turn at both ends. */
const BATCH_BYTES = 256 * 1024;
const OVERHEAD_BYTES = 256;
const BATCHES_IN_FLIGHT = 4;

export interface Receiver {
  put(op: OpOf<'put'>): void;
  /** Calls back when there is room for another batch. */
  whenReady(more: () => void): void;
  /** Complete: the sender has sent every asked id that it still held. */
  ended(complete: boolean): void;
}

/** Closing the returned flow ends the fetch without a word to the receiver. */
export function fetchFrom(
  context: Context,
  peer: BrokerId,
  key: string,
  ids: ReadonlyIdSet,
  receiver: Receiver,
): Flow {
  const flow = context.flows.open(
    peer,
    { type: 'fetch', key, ids },
    {
      onOp(op) {
        if (op.type === 'put') receiver.put(op);
        else if (op.type === 'mark') receiver.whenReady(() => flow.send({ type: 'more' }));
        else if (op.type === 'fetched') {
          flow.close();
          receiver.ended(true);
        }
      },
      onClose: () => receiver.ended(false),
    },
  );
  return flow;
}

/** Any broker with a copy serves a fetch, whatever its role: sending a message again is always safe. */
class Sender implements FlowHandler {
  private batches = BATCHES_IN_FLIGHT;
  private batchBytes = 0;
  private waiting = false;
  private closed = false;

  constructor(
    private readonly context: Context,
    private readonly flow: Flow,
    private readonly copy: Copy,
    private readonly ids: IdSet,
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
    if (this.context.store.copies.get(this.copy.key) !== this.copy) return this.flow.close();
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
    this.batchBytes = 0;
    this.flow.send({ type: 'mark', mark: 0 });
  }
}

export function serveFetch(context: Context, flow: Flow, { key, ids }: OpOf<'fetch'>): void {
  const copy = context.store.copies.get(key);
  if (copy === undefined) return flow.close();
  const sender = new Sender(context, flow, copy, ids.clone());
  flow.handler = sender;
  sender.pump();
}
