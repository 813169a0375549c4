import { setMaxListeners } from 'node:events';
import { messageOf } from '../../../runtime/index.ts';
import type { Receipt } from '../../../broker/federation/index.ts';
import type { Message } from '../../../broker/model/index.ts';
import { type Problem, SpaceRefusal } from '../model/index.ts';
import { Envelope, type SpaceGateway } from '../proxy/index.ts';
import {
  BrokerError,
  type ClientParts,
  type CoreParts,
  type Endpoint,
  invalid,
  type PublishResult,
  type Route,
} from '../../../broker/core/index.ts';
import { SpaceAccess } from './access.ts';

/** Past this many unanswered requests, or bytes of unconfirmed replies, a connection's next request waits. */
const MOST_OPEN = 1024;
const MOST_REPLY_BYTES = 8 * 1024 * 1024;
/** These need no reply address. Without an answer, the other operations would do nothing, or lose what they took. */
const ONE_WAY_OPS = new Set<unknown>(['write', 'update', 'delete', 'cancel', 'renew', 'commit', 'abort']);
const PROBLEMS = {
  ACCESS_REFUSED: 'forbidden',
  NOT_ALLOWED: 'forbidden',
  NOT_FOUND: 'not_found',
  RESOURCE_LOCKED: 'conflict',
  PRECONDITION_FAILED: 'bad_request',
  RESOURCE_ERROR: 'unavailable',
} as const;

/** What a space answered, or why it didn't. After `unavailable`, a change may or may not have been made. */
export type SpaceReply =
  | { readonly result: object }
  | { readonly error: Problem | (typeof PROBLEMS)[keyof typeof PROBLEMS]; readonly reason: string };

type Body = Readonly<Record<string, unknown>>;

/** Takes one client's requests to spaces, as calls over HTTP or as messages over AMQP, and sends the replies. */
export class SpaceEndpoint implements Endpoint {
  private readonly closing = new AbortController();
  private readonly open = new Set<AbortController>();
  private replyBytes = 0;
  private isAbandoned = false;
  private readonly heldBack: (() => void)[] = [];

  constructor(
    private readonly core: CoreParts,
    private readonly gateway: SpaceGateway,
    private readonly parts: ClientParts,
  ) {
    setMaxListeners(0, this.closing.signal);
  }

  /** Performs a request from the HTTP API. A transaction begun this way outlasts the client, until its lease ends. */
  call(name: string, op: string, body: Body): Promise<SpaceReply> {
    return this.perform(name, () => ({ op, body }), new AbortController(), undefined);
  }

  /** A request with a reply address is confirmed at once. One without is confirmed when it has succeeded. */
  receive(message: Message, receipt: Receipt | undefined): PublishResult {
    if (this.open.size >= MOST_OPEN || this.replyBytes >= MOST_REPLY_BYTES) return this.holdBack();
    const space = message.routingKey;
    const envelope = new Envelope(message);
    if (envelope.replyTo !== undefined) this.parts.rights.checkPublish('');
    const read = (): { op: unknown; body: Body } => {
      const { op, ...body } = envelope.open();
      if (envelope.replyTo !== undefined || ONE_WAY_OPS.has(op)) return { op, body };
      throw invalid('this request needs a reply-to address');
    };
    if (envelope.replyTo === undefined) {
      const done = this.perform(space, read, new AbortController(), this.closing.signal);
      void done.then((reply) => this.confirm(space, reply, receipt));
      return 'routed';
    }
    const route = this.parts.publisher.plan(envelope.reply({}));
    if (route instanceof Promise) return route;
    const [queue] = route;
    if (queue === undefined) {
      this.confirm(space, { error: 'not_found', reason: 'its reply queue does not exist' }, receipt);
      return 'routed';
    }
    // The request ends when its reply queue is deleted, which can happen while the connection lives on.
    const ending = new AbortController();
    const unsubscribe = this.core.federation.catalog.queues.changed.on(({ item, present }) => {
      if (item === queue && !present) ending.abort();
    });
    let undo = (): void => {};
    const undoWith = (given: () => void): void => {
      undo = given;
    };
    void this.perform(space, read, ending, this.closing.signal, undoWith).then((reply) => {
      unsubscribe();
      // A take that its client gave up is undone, unless a retry can ask for it.
      if (this.closing.signal.aborted || (ending.signal.aborted && 'result' in reply)) return undo();
      this.send(route, envelope.reply('error' in reply ? reply : reply.result), undo);
    });
    receipt?.settled(true);
    return 'routed';
  }

  abandon(): void {
    this.isAbandoned = true;
    this.resume();
  }

  close(): void {
    this.closing.abort();
    for (const request of this.open) request.abort();
  }

  /** Lets the requests that are held back try again. */
  private resume(): void {
    for (const resume of this.heldBack.splice(0)) resume();
  }

  /**
   * Back-pressure on requests. A client that has hung up is closed only after its last request has been taken, so that
   * request mustn't wait for others that only the close would end.
   */
  private holdBack(): Promise<void> {
    if (this.isAbandoned) {
      if (this.replyBytes >= MOST_REPLY_BYTES)
        throw new BrokerError('RESOURCE_ERROR', 'dropped requests to spaces: their reply queue is stuck');
      for (const request of this.open) request.abort();
    }
    return new Promise((resume) => this.heldBack.push(resume));
  }

  private send(route: Route, reply: Message, refused: () => void): void {
    this.replyBytes += reply.size;
    const settled = (stored: boolean): void => {
      // The undo is deferred, since a queue may call this from inside its own work.
      if (!stored) queueMicrotask(refused);
      this.replyBytes -= reply.size;
      this.resume();
    };
    void this.parts.publisher.follow(route, reply, { settled });
  }

  private confirm(space: string, reply: SpaceReply, receipt: Receipt | undefined): void {
    const { user, vhost } = this.parts.rights;
    const fields = { user: user.name, vhost, space, ...reply };
    if ('error' in reply) this.core.runtime.log.debug(fields, 'refused a request to a space');
    receipt?.settled(!('error' in reply));
  }

  private async perform(
    name: string,
    read: () => { op: unknown; body: Body },
    ending: AbortController,
    connection: AbortSignal | undefined,
    undoWith?: (undo: () => void) => void,
  ): Promise<SpaceReply> {
    const { core, parts } = this;
    let unsubscribe = (): void => {};
    this.open.add(ending);
    try {
      const access = new SpaceAccess(core, parts, name, ending.signal, connection, undoWith);
      unsubscribe = parts.rights.changed.on(() => access.isRevoked && ending.abort());
      const { op, body } = read();
      const result = await this.gateway.perform(access, op, body);
      if (ending.signal.aborted) access.checkAgain();
      return { result };
    } catch (error) {
      return this.refusal(error);
    } finally {
      unsubscribe();
      this.open.delete(ending);
      this.resume();
    }
  }

  private refusal(error: unknown): SpaceReply {
    if (error instanceof SpaceRefusal) return { error: error.problem, reason: error.message };
    if (error instanceof BrokerError) return { error: PROBLEMS[error.kind], reason: error.message };
    this.core.runtime.log.error({ cause: messageOf(error) }, 'a request to a space failed');
    return { error: 'unavailable', reason: "the request failed: the broker's log says why" };
  }
}
