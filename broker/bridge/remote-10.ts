/** The other broker's end of a bridge over AMQP 1.0. Messages pass rhea as bytes, since it would change their types. */
import { once } from 'node:events';
import { isIP, type Socket } from 'node:net';
import rhea, {
  type AmqpError,
  type ConnectionOptions,
  type Delivery,
  type EventContext,
  type SenderOptions,
  type Session,
} from 'rhea';
import { Envelopes, messageIn } from '../amqp10/index.ts';
import { encodeSegment, fitsShortText, Property, queueAddress, Sections, values } from '../convert/index.ts';
import type { Message } from '../model/index.ts';
import {
  type Attempt,
  CLOSE_MS,
  HEARTBEAT_MS,
  loginOf,
  type Node,
  type Outcome,
  type Outlet,
  type Remote,
  type Taken,
} from './ends.ts';

/** The conditions that blame the message. Any other rejection may be a full queue's. */
const BAD_MESSAGE = /message-size-exceeded|decode-error|invalid-field/;
/** Of the sections before the bare message. Written anew, they must still fit a link's frame beside the largest body. */
const MAX_OUTER_BYTES = 1024 * 1024;

const errorOf = (error: unknown, otherwise: string): Error => {
  const { condition, description, message } = (error ?? {}) as AmqpError & { message?: string };
  return new Error(
    condition === undefined ? (message ?? otherwise) : `${condition}: ${description ?? otherwise}`,
  );
};

function addressOf({ address, queue, exchange = '', routingKeys: [key = ''] }: Node): string {
  if (address !== undefined) return address;
  return queue === undefined
    ? `/exchanges/${encodeSegment(exchange)}/${encodeSegment(key)}`
    : queueAddress(queue);
}

function open({ url, ca }: Remote, name: string, attempt: Attempt, isTarget: boolean): Session {
  const { isSecure, vhost, ...login } = loginOf(url);
  const container = rhea.create_container({ id: name });
  const options = {
    ...login,
    ...(isSecure && { transport: 'tls', servername: isIP(login.host) ? '' : login.host, ...(ca && { ca }) }),
    ...(vhost !== '/' && { hostname: `vhost:${vhost}` }),
    // rhea waits for twice this.
    idle_time_out: HEARTBEAT_MS,
    tcp_no_delay: true,
    reconnect: false,
  };
  const connection = container.connect(options as ConnectionOptions);
  const failWith = (text: string) => (context: EventContext) => {
    const error =
      context.error ??
      (context.sender ?? context.receiver)?.error ??
      context.session?.error ??
      connection.error;
    const failure = errorOf(error, text);
    attempt.fail(failure, isTarget && BAD_MESSAGE.test(failure.message));
  };
  for (const part of ['connection', 'session', 'sender', 'receiver'])
    for (const event of ['error', 'close'])
      container.on(`${part}_${event}`, failWith(`the ${part} was closed`));
  container.on('disconnected', failWith('the connection was lost'));
  for (const event of ['error', 'protocol_error'])
    container.on(event, (error: unknown) => attempt.fail(error));
  attempt.onEnd(() => {
    connection.close();
    // rhea stops its timers on an error or the peer's end, and doesn't notice a socket that merely closes.
    const { socket } = connection as { socket?: Socket };
    setTimeout(() => socket?.destroy(new Error("the close wasn't answered")), CLOSE_MS).unref();
  });
  const session = connection.create_session();
  session.begin();
  return session;
}

/** rhea decodes only messages of format 0, and hands others over as they came. */
function keepBytes(session: Session): void {
  type Transfer = (frame: { performative: object }, link: unknown) => void;
  const { incoming } = session as unknown as { incoming: { on_transfer: Transfer } };
  const receive = incoming.on_transfer.bind(incoming);
  incoming.on_transfer = (frame, link) => {
    Object.defineProperty(frame.performative, 'message_format', { value: 1 });
    receive(frame, link);
  };
}

function messageFrom(bytes: Buffer): Message {
  const sections = new Sections(bytes);
  const { annotations, properties, bareStart } = sections;
  if (bareStart > MAX_OUTER_BYTES)
    throw new Error(`a message's header and annotations are over the limit of ${MAX_OUTER_BYTES} bytes`);
  const key = values.textOf(values.lookUp(annotations, 'x-routing-key') ?? properties[Property.subject]);
  return messageIn(sections, '', fitsShortText(key) ? key : '');
}

export async function inlet(
  remote: Remote,
  node: Node,
  name: string,
  attempt: Attempt,
  take: (taken: Taken) => void,
): Promise<void> {
  const session = open(remote, name, attempt, false);
  keepBytes(session);
  const receiver = session.open_receiver({ source: addressOf(node), credit_window: 0, autoaccept: false });
  receiver.on('message', ({ message, delivery }: EventContext) => {
    const settle = (): void => {
      delivery?.accept();
      receiver.add_credit(1);
    };
    try {
      take({ message: messageFrom(message as unknown as Buffer), settle });
    } catch (error) {
      attempt.fail(error);
    }
  });
  await once(receiver, 'receiver_open');
  // A refusal is an attach without a source, and its reason follows.
  if (receiver.source?.address === undefined) await once(receiver, 'receiver_close');
  receiver.add_credit(attempt.window);
}

export async function outlet(remote: Remote, node: Node, name: string, attempt: Attempt): Promise<Outlet> {
  const sender = open(remote, name, attempt, true).open_sender({
    target: addressOf(node),
    treat_modified_as_released: false,
  } as SenderOptions);
  const waiting = new Map<Delivery | undefined, (outcome: Outcome) => void>();
  const answer = (event: string, outcomeOf: (delivery: Delivery | undefined) => Outcome): void => {
    sender.on(event, ({ delivery }: EventContext) => {
      waiting.get(delivery)?.(outcomeOf(delivery));
      waiting.delete(delivery);
    });
  };
  answer('accepted', () => 'confirmed');
  // That is how an exchange says that nothing is bound for the key.
  answer('released', () => (node.exchange === undefined ? 'full' : 'confirmed'));
  answer('rejected', (delivery) => {
    const { message } = errorOf(
      (delivery?.remote_state as { error?: unknown } | undefined)?.error,
      'rejected',
    );
    return BAD_MESSAGE.test(message) ? { refused: message } : 'full';
  });
  answer('modified', () => 'full');
  await once(sender, 'sendable');
  const envelopes = new Envelopes();
  return (message) =>
    new Promise((resolve) => {
      const bytes = Buffer.concat(envelopes.wrap({ message, redelivered: false, returns: 0 }));
      waiting.set(sender.send(bytes, undefined, 0), resolve);
    });
}
