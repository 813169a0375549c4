import { Deque } from '../../../../runtime/index.ts';
import type { Message } from '../../../model/index.ts';
import type { ProtocolError } from '../errors.ts';
import { OPERATION_BYTES, OPERATION_MEMORY_BYTES } from '../limits.ts';
import { StagedMessage } from './assembler.ts';
import type { ChannelHost } from './host.ts';

export type Operation =
  | { readonly kind: 'publish'; readonly message: Message | StagedMessage; readonly mandatory: boolean }
  | { readonly kind: 'method'; readonly method: number; readonly args: Buffer }
  /** An error that closes the channel once the operations before it are done. */
  | { readonly kind: 'refusal'; readonly error: ProtocolError; readonly method: number };

/**
 * The operations that a channel has read but can't carry out yet, because an earlier one or back-pressure holds them
 * up. Their size is reported to the connection, which stops reading at a limit, and to the broker's staging.
 */
export class OperationBacklog {
  /** How many of the operations aren't publishes. */
  methods = 0;
  private readonly operations = new Deque<Operation>();
  private announcedBytes = 0;

  constructor(private readonly host: ChannelHost) {}

  get isEmpty(): boolean {
    return this.operations.length === 0;
  }

  get isAnnounced(): boolean {
    return this.announcedBytes > 0;
  }

  get first(): Operation | undefined {
    return this.operations.at(0);
  }

  push(operation: Operation): void {
    this.operations.push(operation);
    this.count(operation, 1);
  }

  dropFirst(): void {
    const operation = this.operations.shift();
    if (operation === undefined) return;
    this.count(operation, -1);
    if (operation.kind === 'publish' && operation.message instanceof StagedMessage)
      operation.message.body.release();
    this.host.connection.scheduleTurn();
  }

  clear(): void {
    while (!this.isEmpty) this.dropFirst();
    this.announce(0);
  }

  /** Counts a body before it is read, so that one that would overfill the backlog stays in the socket. 0 undoes it. */
  announce(bytes: number): void {
    if (bytes === this.announcedBytes) return;
    this.host.backlogBytes += bytes - this.announcedBytes;
    this.announcedBytes = bytes;
    if (bytes === 0) this.host.connection.scheduleTurn();
  }

  private count(operation: Operation, sign: 1 | -1): void {
    let bytes = operation.kind === 'method' ? operation.args.length : 0;
    // A staged body is left out of the count for staging, where it is counted already.
    let stagedBytes = 0;
    if (operation.kind === 'publish') {
      bytes = operation.message.size;
      if (operation.message instanceof StagedMessage) stagedBytes = operation.message.body.length;
    } else this.methods += sign;
    this.host.backlogBytes += sign * (OPERATION_BYTES + bytes);
    this.host.account.count(sign * (OPERATION_MEMORY_BYTES + bytes - stagedBytes));
  }
}
