import type { WireReader, WireWriter } from '../../../codec/amqp091/index.ts';
import { Consumers } from './consumers.ts';
import { ProtocolError } from '../errors.ts';
import { ChannelPublisher } from './publisher.ts';
import type { ChannelHost } from './host.ts';
import type { ChannelTransaction } from './transaction.ts';

/**
 * Carries out one method. It must read `args` before it first waits. The channel's next operation starts when
 * it has finished.
 */
export type Handler = (channel: ChannelState, args: WireReader) => Promise<void> | void;

/** What a channel's methods act on. */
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

  /** Gives back all that the channel holds. */
  release(): Promise<void> {
    this.publisher.confirms?.close();
    this.transaction?.rollback();
    return this.consumers.close();
  }
}
