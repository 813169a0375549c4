/** The remote source and target over AMQP 1.0. Messages pass through rhea as bytes, or it would change their types. */
import { once } from 'node:events';
import type { Socket } from 'node:net';
import rhea from 'rhea';
import type { AmqpError, ConnectionOptions, Delivery, EventContext, SenderOptions, Session } from 'rhea';
import { loginOf } from '../../../runtime/index.ts';
import { Envelopes, messageIn } from '../../../broker/protocols/amqp10/index.ts';
import { Property, Sections, values } from '../../../broker/codec/amqp10/index.ts';
import { encodeSegment, fitsShortText, queueAddress } from '../../../broker/codec/convert/index.ts';
import { type Message, MessageFormat } from '../../../broker/model/index.ts';
import { dial, HEARTBEAT_MS, peerOf } from './dial.ts';
import type { BridgeAttempt } from './attempt.ts';
import type { Source, EndConfig, Offset, Outcome, Target, Peer, Remote, Receive } from './ends.ts';
import { MessageAssembler, MAX_PROPERTY_BYTES, NO_BODY, rawMessage } from './assembler.ts';

/** The error conditions that are caused by one message. */
const BAD_MESSAGE = /message-size-exceeded|decode-error|invalid-field/;
/** The error conditions that apply to every message. Any other rejection may mean that the queue is full. */
const BAD_TARGET = /not-found|resource-deleted|unauthorized-access/;
/** The addresses at which RabbitMQ and oigy route each message by its subject. */
const BY_SUBJECT = /^(\/exchange\/[^/]+\/?|amq\.\w+)$/;
const REMEMBERED_SUBJECTS = 16_384;
/** rhea buffers a frame until it is complete, so this bounds its memory. */
const MAX_FRAME_BYTES = 131_072;
const OFFSET_FILTER = 'rabbitmq:stream-offset-spec';
/** RabbitMQ offers this capability only on links to streams. */
const STREAM_CAPABILITY = 'AMQP_FILTEX_PROP_V1_0';

function errorOf(error: unknown, otherwise: string): Error {
  const { condition, description, message } = (error ?? {}) as AmqpError & { message?: string };
  if (condition === undefined) return new Error(message ?? otherwise);
  return new Error(`${condition}: ${description ?? otherwise}`);
}

function addressOf({ address, queue, exchange = '', routingKeys: [key = ''] }: EndConfig): string {
  if (address !== undefined) return address;
  if (queue !== undefined) return queueAddress(queue);
  return `/exchanges/${encodeSegment(exchange)}/${encodeSegment(key)}`;
}

interface Opened {
  readonly session: Session;
  readonly socket: Socket;
  readonly peer: Peer;
  /** Whether a frame has begun to arrive. */
  readonly hasPartialFrame: () => boolean;
}

async function open(
  remote: Remote,
  attempt: BridgeAttempt,
  isByMessage: (reason: string) => boolean,
): Promise<Opened> {
  const { host, port, username, password, vhost } = loginOf(remote.url);
  const socket = dial(remote, attempt);
  const container = rhea.create_container({ id: remote.name });
  const options = {
    host,
    port,
    username,
    password,
    ...(vhost !== '/' && { hostname: `vhost:${vhost}` }),
    connect: (_port: number, _host: string, _options: unknown, connected: () => void) =>
      socket.once('encrypted' in socket ? 'secureConnect' : 'connect', connected),
    // rhea waits for twice this.
    idle_time_out: HEARTBEAT_MS,
    max_frame_size: MAX_FRAME_BYTES,
    reconnect: false,
  };
  const connection = container.connect(options as ConnectionOptions);
  const failWith = (text: string) => (context: EventContext) => {
    const link = context.sender ?? context.receiver;
    const failure = errorOf(context.error ?? link?.error ?? context.session?.error ?? connection.error, text);
    attempt.fail(failure, isByMessage(failure.message));
  };
  for (const part of ['connection', 'session', 'sender', 'receiver'])
    for (const event of ['error', 'close'])
      container.on(`${part}_${event}`, failWith(`the ${part} was closed`));
  container.on('disconnected', failWith('the connection was lost'));
  for (const event of ['error', 'protocol_error'])
    container.on(event, (error: unknown) => attempt.fail(error));
  attempt.onEnd(() => {
    connection.close();
    socket.resume();
  });
  const session = connection.create_session();
  session.begin();
  await once(container, 'connection_open');
  const peer = peerOf(socket, (property) => {
    const value: unknown = connection.properties?.[property];
    return typeof value === 'string' ? value : undefined;
  });
  const input = connection as { frame_size?: number; previous_input?: Buffer | null };
  return { session, socket, peer, hasPartialFrame: () => Boolean(input.frame_size ?? input.previous_input) };
}

function messageFrom(bytes: Buffer): Message {
  const sections = Sections.inAnyOrder(bytes);
  const { annotations, properties, bareStart } = sections;
  if (bareStart > MAX_PROPERTY_BYTES)
    throw new Error(`its header and annotations are over the limit of ${MAX_PROPERTY_BYTES} bytes`);
  const [exchange = '', key = ''] = [
    values.lookUp(annotations, 'x-exchange'),
    values.lookUp(annotations, 'x-routing-key') ?? properties[Property.subject],
  ].map((value) => [values.textOf(value)].find(fitsShortText));
  return messageIn(sections, exchange, key);
}

interface RheaSession {
  incoming: {
    on_transfer(frame: { performative: { aborted?: boolean }; payload?: Buffer }, link: unknown): void;
  };
}

/** Diverts each transfer's payload to the assembler. rhea gets an empty one, in a format that it doesn't decode. */
function divertBytes(session: Session, assembler: MessageAssembler): void {
  const { incoming } = session as unknown as RheaSession;
  const receive = incoming.on_transfer.bind(incoming);
  const head = rawMessage('', '');
  incoming.on_transfer = (frame, link) => {
    if (!assembler.hasPartial) assembler.begin(head);
    assembler.add(frame.payload ?? NO_BODY);
    frame.payload = NO_BODY;
    Object.defineProperty(frame.performative, 'message_format', { value: 1 });
    if (frame.performative.aborted) {
      Object.defineProperty(frame.performative, 'more', { value: false });
      assembler.begin(undefined);
    }
    receive(frame, link);
  };
}

function offsetFilter(offset: Offset): object {
  const { types } = rhea;
  const value = typeof offset === 'number' ? types.wrap_ulong(offset) : types.wrap_string(offset);
  return { [OFFSET_FILTER]: types.wrap_described(value, OFFSET_FILTER) };
}

export async function openSource(
  remote: Remote,
  end: EndConfig,
  attempt: BridgeAttempt,
  take: Receive,
): Promise<Source> {
  const { session, socket, peer, hasPartialFrame } = await open(remote, attempt, () => false);
  const mayBeStream = peer.product === 'RabbitMQ';
  const assembler = new MessageAssembler(socket, attempt.windowBytes, peer, mayBeStream, take);
  divertBytes(session, assembler);
  const receiver = session.open_receiver({
    // RabbitMQ's other queues ignore the filter.
    source: { address: addressOf(end), ...(mayBeStream && { filter: offsetFilter(end.offset ?? 'next') }) },
    credit_window: 0,
    autoaccept: false,
  });
  let window = 1;
  receiver.on('message', ({ delivery }: EventContext) => {
    const settle = (): void => {
      delivery?.accept();
      const growth = window < attempt.window ? 1 : 0;
      window += growth;
      receiver.add_credit(1 + growth);
    };
    // An aborted delivery has left nothing in the assembler.
    if (assembler.hasPartial) assembler.finish(settle, messageFrom);
    else settle();
  });
  await once(receiver, 'receiver_open');
  // A refusal is an attach without a source, and its reason follows.
  if (receiver.source?.address === undefined) await once(receiver, 'receiver_close');
  const isStream = mayBeStream && [receiver.offered_capabilities].flat().includes(STREAM_CAPABILITY);
  if (isStream) window = attempt.window;
  receiver.add_credit(window);
  // A network that drops large packets blocks even the heartbeats once a message is on its way.
  const [bytesAtStart, startMs] = [socket.bytesRead, performance.now()];
  const isStuck = (): boolean =>
    socket.bytesRead === bytesAtStart && performance.now() - startMs > HEARTBEAT_MS;
  return { isStream, isReceiving: () => assembler.hasPartial || hasPartialFrame() || isStuck() };
}

/**
 * RabbitMQ releases an unroutable message, but also one whose exchange is gone, and only then detaches the link. To
 * tell them apart, the returned function attaches another link to the exchange, and calls back if that succeeds. If the
 * exchange doesn't exist, the attempt fails.
 */
function exchangeCheck(session: Session, target: string): (exists: () => void) => void {
  let waiting: (() => void)[] = [];
  let isChecking = false;
  const check = (): void => {
    const callbacks = waiting;
    waiting = [];
    isChecking = callbacks.length > 0;
    if (!isChecking) return;
    const link = session.open_sender({ target }).once('sender_open', () => {
      if (link.target?.address === undefined) return;
      link.on('sender_close', () => {}).close();
      for (const exists of callbacks) exists();
      check();
    });
  };
  return (exists) => {
    waiting.push(exists);
    if (!isChecking) check();
  };
}

function subjectOf({ format, body }: Message): string {
  if (format !== MessageFormat.amqp10) return '';
  return values.textOf(new Sections(body).properties[Property.subject]) ?? '';
}

/** RabbitMQ detaches the link when it gets a message without a body section. */
function lacksBody({ format, body }: Message): boolean {
  return format === MessageFormat.amqp10 && new Sections(body).bodyCode === 0;
}

export async function openTarget(remote: Remote, end: EndConfig, attempt: BridgeAttempt): Promise<Target> {
  const target = addressOf(end);
  const isBySubject = BY_SUBJECT.test(target);
  const isByMessage = (reason: string): boolean =>
    BAD_MESSAGE.test(reason) || (isBySubject && /\btopic '/.test(reason));
  const { session, peer } = await open(remote, attempt, isByMessage);
  const sender = session.open_sender({ target, treat_modified_as_released: false } as SenderOptions);
  const unsettled = new Map<Delivery | undefined, (outcome: Outcome) => void>();
  type State = { readonly error?: unknown; readonly undeliverable_here?: boolean };
  const answer = (event: string, decide: (done: (outcome: Outcome) => void, state: State) => void): void => {
    sender.on(event, ({ delivery }: EventContext) => {
      const done = unsettled.get(delivery);
      unsettled.delete(delivery);
      if (done !== undefined) decide(done, delivery?.remote_state ?? {});
    });
  };
  const checkExchange = exchangeCheck(session, target);
  answer('accepted', (done) => done('confirmed'));
  answer('released', (done) =>
    end.exchange === undefined ? done('full') : checkExchange(() => done('confirmed')),
  );
  answer('rejected', (done, state) => {
    const error = errorOf(state.error, 'rejected');
    if (isByMessage(error.message) || error.message.startsWith('amqp:precondition-failed'))
      done({ refused: error.message });
    else if (BAD_TARGET.test(error.message)) attempt.fail(error);
    else done('full');
  });
  answer('modified', (done, state) =>
    done(state.undeliverable_here ? { refused: 'the other broker will never take it' } : 'full'),
  );
  // A message that is settled without an outcome may not have been stored, so it is offered again.
  answer('settled', (done) => done('full'));
  await once(sender, 'sendable');

  const limit = Number(sender.max_message_size) || Infinity;
  const envelopes = new Envelopes();
  const takenSubjects = new Set<string>();
  return {
    peer,
    mayCloseOn: (message) =>
      peer.product !== 'oigy' &&
      (lacksBody(message) || (isBySubject && !takenSubjects.has(subjectOf(message)))),
    send(message, done) {
      const bytes = Buffer.concat(envelopes.wrap({ message, redelivered: false, returns: 0 }));
      if (bytes.length > limit)
        return done({ refused: `it is over the other broker's limit of ${limit} bytes` });
      unsettled.set(sender.send(bytes, undefined, 0), (outcome) => {
        if (takenSubjects.size >= REMEMBERED_SUBJECTS) takenSubjects.clear();
        if (isBySubject) takenSubjects.add(subjectOf(message));
        done(outcome);
      });
    },
  };
}
