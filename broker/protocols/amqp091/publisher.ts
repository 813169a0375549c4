import { headersOf, withHeaders } from '../../codec/convert/index.ts';
import type { Route } from '../../core/index.ts';
import type { Receipt } from '../../federation/index.ts';
import type { Message } from '../../model/index.ts';
import type { Confirms } from './confirms.ts';
import { encode, Method } from './methods.ts';
import type { Session } from './session.ts';

const NO_ROUTE = 312;

/** Hands a channel's messages to the core, returns those that no queue takes, and notes congestion. */
export class Publisher {
  confirms: Confirms | undefined = undefined;

  private full = false;
  /** The receipt of a publish that is to be tried again, which keeps its tag. */
  private kept: Receipt | undefined = undefined;

  constructor(
    private readonly session: Session,
    private readonly channel: number,
    private readonly onRoom: () => void,
  ) {}

  /** While this is true, nothing more should be published. `onRoom` says when it is over. */
  get congested(): boolean {
    return this.full && !this.session.abandoned;
  }

  /** A promise means that nothing was published: call again with the same message once it resolves. */
  publish(message: Message, mandatory: boolean, own?: Receipt, route?: Route): Promise<void> | undefined {
    const receipt = own ?? this.kept ?? this.confirms?.add();
    this.kept = undefined;
    const result = this.session.client.publish(message, receipt, route);
    if (result === 'routed') return undefined;
    if (result === 'congested') this.awaitRoom();
    else if (result === 'unroutable') {
      if (mandatory) this.giveBack(message);
      receipt?.settled(true);
      // At once and by itself, as from RabbitMQ: some clients wait for one frame for each such publish.
      this.confirms?.flush();
    } else {
      if (own === undefined) this.kept = receipt;
      return result;
    }
    return undefined;
  }

  private awaitRoom(): void {
    if (this.full) return;
    this.full = true;
    this.session.client.whenRoom(() => {
      this.full = false;
      this.onRoom();
    });
  }

  private giveBack(message: Message): void {
    const method = encode(Method.basicReturn).u16(NO_ROUTE).shortText('NO_ROUTE');
    method.shortText(message.exchange).shortText(message.routingKey);
    const blind = headersOf(message).has('BCC');
    const shown = blind ? withHeaders(message, new Map([['BCC', undefined]])) : message;
    this.session.writer.method(this.channel, method, shown);
  }
}
