import type { WireReader, WireWriter } from '../../../codec/amqp091/index.ts';
import { ProtocolError } from '../errors.ts';
import { Consumers } from './consumers.ts';
import type { ChannelHost } from './host.ts';
import { ChannelPublisher } from './publisher.ts';
import type { ChannelTransaction } from './transaction.ts';

/**
 * Carries out one method. It must read `args` before its first `await`, because the reader is reused for the next
 * frame. The channel's next operation starts when the handler has finished.
 */
export type Handler = (channel: ChannelState, args: WireReader) => Promise<void> | void;

/** The state of one channel that the handlers of its methods act on: its publisher, consumers and transaction. */
export class ChannelState {
  readonly publisher: ChannelPublisher;
  readonly consumers: Consumers;
  transaction: ChannelTransaction | undefined = undefined;
  lastQueue = '';

  constructor(
    readonly host: ChannelHost,
    readonly id: number,
    onRoom: () => void,
    onTimeout: (error: ProtocolError) => void,
  ) {
    this.publisher = new ChannelPublisher(host, id, onRoom);
    this.consumers = new Consumers(host, id, onTimeout);
  }

  reply(method: WireWriter, noWait = false): void {
    if (!noWait) this.host.writer.method(this.id, method);
  }

  /** The empty name stands for the queue that the channel declared last. */
  queueNamed(name: string): string {
    if (name !== '') return name;
    if (this.lastQueue === '') throw new ProtocolError('NOT_FOUND', 'no previously declared queue');
    return this.lastQueue;
  }

  /** Sends the last confirms, rolls back an open transaction, cancels the consumers and requeues their deliveries. */
  release(): Promise<void> {
    this.publisher.confirms?.close();
    this.transaction?.rollback();
    return this.consumers.close();
  }
}
