import { headersOf, withHeaders } from '../../../codec/convert/index.ts';
import type { Route } from '../../../core/index.ts';
import type { Receipt } from '../../../federation/index.ts';
import type { Message } from '../../../model/index.ts';
import { Congestion } from '../../common/index.ts';
import { encode, Method } from '../methods.ts';
import type { Confirms } from './confirms.ts';
import type { ChannelHost } from './host.ts';

const NO_ROUTE = 312;

/** Hands a channel's messages to the core, and returns the mandatory ones that no queue takes to the client. */
export class ChannelPublisher {
  confirms: Confirms | undefined = undefined;

  private readonly congestion: Congestion;
  /** The receipt of a publish that is to be tried again. It is kept so that the retry has the same confirm tag. */
  private kept: Receipt | undefined = undefined;

  constructor(
    private readonly host: ChannelHost,
    private readonly channel: number,
    onRoom: () => void,
  ) {
    this.congestion = new Congestion(host.client, onRoom);
  }

  /** While this is true, nothing more should be published. The constructor's `onRoom` is called when it ends. */
  get congested(): boolean {
    return this.congestion.isActive && !this.host.abandoned;
  }

  /** A promise means that nothing was published: call again with the same message once it resolves. */
  publish(message: Message, mandatory: boolean, own?: Receipt, route?: Route): Promise<void> | undefined {
    const receipt = own ?? this.kept ?? this.confirms?.add();
    this.kept = undefined;
    const result = this.host.client.publish(message, receipt, route);
    if (result === 'routed') return undefined;
    if (result === 'congested') this.congestion.begin();
    else if (result === 'unroutable') {
      if (mandatory) this.returnToClient(message);
      receipt?.settled(true);
      // The confirm goes at once and alone, as from RabbitMQ: some clients expect a frame for each such publish.
      this.confirms?.flush();
    } else {
      if (own === undefined) this.kept = receipt;
      return result;
    }
    return undefined;
  }

  private returnToClient(message: Message): void {
    const method = encode(Method.basicReturn).u16(NO_ROUTE).shortText('NO_ROUTE');
    method.shortText(message.exchange).shortText(message.routingKey);
    const blind = headersOf(message).has('BCC');
    const shown = blind ? withHeaders(message, new Map([['BCC', undefined]])) : message;
    this.host.writer.method(this.channel, method, shown);
  }
}
