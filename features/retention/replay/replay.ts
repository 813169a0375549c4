/**
 * One replay, at the broker whose client makes the binding. It copies the retained messages to the destination while
 * publishers go on, and the retained queue drops nothing that it hasn't seen. Then every broker pauses its publishes to
 * the exchange, the last few are copied, and the binding is made. So each message is either copied or routed by the
 * binding, and the copies come first. If this broker dies, there is no binding, and the client's next try starts over.
 */
import { messageOf, schema } from '../../../runtime/index.ts';
import { type QueueRecord, QueueRefusal } from '../../../broker/federation/index.ts';
import { IdSet, type Message } from '../../../broker/model/index.ts';
import {
  type BindRequest,
  type BrokerError,
  type CoreParts,
  describe,
  invalid,
  notFound,
  type Resource,
  type Rule,
} from '../../../broker/core/index.ts';
import { pauseSubject } from '../retained-queues.ts';
import { type Answer, answerCodec, type Request, requestCodec } from './protocol.ts';
import { isReplaying } from '../settings.ts';
import { asPublished } from './replay-filter.ts';

/** How much longer than an ordinary call a replay waits while it queues behind other replays. */
const QUEUING_MS = 60_000;
const CONFIRM_MS = 30_000;
/** A replay catches up in at most this many rounds before the pause, and stops early after a short one. */
const ROUNDS = 4;
const SHORT_ROUND = 256;

type Progress = Extract<Answer, { type: 'progress' }>;

export class Replay {
  private readonly replay: number;
  private readonly source: Resource;
  private readonly destination: Resource;
  private seen: IdSet | undefined;

  constructor(
    private readonly core: Pick<CoreParts, 'runtime' | 'federation'>,
    private readonly retained: QueueRecord,
    private readonly request: BindRequest,
  ) {
    const { vhost, source, destinationKind, destination } = request.binding;
    this.replay = core.runtime.random.below(2 ** 53);
    this.source = { kind: 'exchange', vhost, name: source };
    this.destination = { kind: destinationKind, vhost, name: destination };
  }

  run(): Promise<void> {
    return this.joined(async () => {
      // Another client made the same binding while this one waited.
      if (this.request.tables.has(this.request.binding)) return;
      await this.copyRound();
      await this.ask({ type: 'turn', replay: this.replay });
      for (let round = 0; round < ROUNDS && (await this.copyRound()) > SHORT_ROUND; ) round++;
      await this.changeOver();
    });
  }

  private async joined(work: () => Promise<void>): Promise<void> {
    try {
      await this.ask(this.joining());
      await work();
    } finally {
      this.call({ type: 'leave', replay: this.replay }).catch(() => {});
    }
  }

  /** Far publishers are paused first and released last, so that near ones don't wait for their link. */
  private async changeOver(): Promise<void> {
    const { federation } = this.core;
    const far = await federation.openBarrier(pauseSubject(this.retained), this.retained);
    try {
      await this.bindInPause();
      if (!far.isEmpty) await federation.catalog.flushFar();
      if (far.isComplete()) far.whenMissed(() => this.catchUp());
      else this.core.runtime.clock.defer(() => this.catchUp());
    } finally {
      far.release();
    }
  }

  private async bindInPause(): Promise<void> {
    const { federation } = this.core;
    const pause = await federation.openBarrier(pauseSubject(this.retained));
    try {
      await this.copyRound();
      await this.request.bind();
      if (pause.isComplete()) return;
      // Some broker went on publishing, and may have got the binding late. So copy again, at the risk of duplicates.
      (await federation.openBarrier(pauseSubject(this.retained))).release();
      await this.copyRound(true);
    } finally {
      pause.release();
    }
  }

  /**
   * Copies again after the bind has been answered, since a far broker that wasn't paused may have published without the
   * binding. Publishers are paused, so that a repeat of an old message can't follow a newer one.
   */
  private catchUp(): void {
    const { federation, runtime } = this.core;
    const { tables, binding } = this.request;
    if (!tables.has(binding)) return;
    this.joined(async () => {
      await this.ask({ type: 'turn', replay: this.replay });
      const far = await federation.openBarrier(pauseSubject(this.retained), this.retained);
      const near = await federation.openBarrier(pauseSubject(this.retained));
      await this.copyRound(true).finally(() => [near, far].forEach((pause) => pause.release()));
    }).catch((error: unknown) => {
      const fields = { vhost: binding.vhost, exchange: binding.source, destination: binding.destination };
      runtime.log.warn({ ...fields, cause: messageOf(error) }, 'a replay may lack messages of another site');
    });
  }

  /** Returns how many messages were looked at. With `isRepeat`, the binding may have routed them already. */
  private async copyRound(isRepeat = false): Promise<number> {
    const wanted = this.request.binding;
    let count = 0;
    for (let more = true; more; ) {
      const batch = await this.ask({ type: 'read', replay: this.replay, wanted, covered: this.covered() });
      await this.deliver(batch.messages, isRepeat);
      count += batch.seen.size;
      more = batch.more;
    }
    return count;
  }

  /** The destination's other replaying bindings. It has had all the messages that they match, replayed or live. */
  private covered(): Rule[] {
    const incoming = this.request.tables.find(this.destination)?.incoming ?? [];
    const isOwn = ({ routingKey, arguments: table }: Rule): boolean =>
      routingKey === this.request.binding.routingKey && table.equals(this.request.binding.arguments);
    return [...incoming].filter(
      (other) => other.source.name === this.source.name && isReplaying(other) && !isOwn(other),
    );
  }

  /** Publishes replayed messages to the destination, and resolves when its queues have stored them. */
  private async deliver(messages: readonly Message[], isRepeat: boolean): Promise<void> {
    const { federation, runtime } = this.core;
    const confirms: Promise<boolean>[] = [];
    this.request.check();
    for (const message of messages) {
      let queues = this.queuesFor(message);
      for (; queues instanceof Promise; queues = this.queuesFor(message)) await queues;
      for (const queue of queues)
        confirms.push(
          new Promise((settled) => federation.queue(queue).publish(message, { settled }, isRepeat)),
        );
    }
    const outcomes = await new Promise<boolean[] | undefined>((resolve) => {
      const timer = runtime.clock.after(CONFIRM_MS, () => resolve(undefined));
      void Promise.all(confirms).then((all) => {
        timer.cancel();
        resolve(all);
      });
    });
    if (outcomes === undefined) throw this.failed(`${describe(this.destination)} confirms nothing`);
    if (outcomes.includes(false)) throw this.failed(`${describe(this.destination)} is full`);
  }

  private queuesFor(stored: Message): readonly QueueRecord[] | Promise<void> {
    const { tables, walk } = this.request;
    const graph = tables.graph(this.source.vhost);
    const node = tables.find(this.destination);
    if (node?.isQueue === false) {
      const { message, moreKeys } = asPublished(stored);
      walk.run(graph, node, message, moreKeys, graph.exchanges.get(this.source.name));
      return walk.waiting ?? walk.reached();
    }
    if (node?.record === undefined) throw notFound(this.destination);
    return [node.record];
  }

  private joining(): Request {
    const { kind, name } = this.destination;
    return { type: 'join', replay: this.replay, destination: `${kind} ${name}`, seen: this.seen };
  }

  private async ask(request: Request): Promise<Progress> {
    let answer = await this.call(request);
    while (answer.type === 'unknown') {
      await this.call(this.joining());
      answer = await this.call(request);
    }
    if (answer.type === 'overrun') throw this.failed("it can't keep up with the publishers");
    (this.seen ??= new IdSet()).addAll(answer.seen);
    return answer;
  }

  private async call(request: Request): Promise<Answer> {
    const queue = this.core.federation.queue(this.retained);
    const waitMs = request.type === 'join' || request.type === 'turn' ? QUEUING_MS : 0;
    try {
      const answer = await queue.callExtension(schema.encode(requestCodec, request), waitMs);
      return schema.decode(answerCodec, answer.body);
    } catch (error) {
      if (!(error instanceof QueueRefusal)) throw error;
      if (error.reason === 'deleted') throw notFound(this.source);
      throw this.failed('its home gave no answer in time');
    }
  }

  private failed(reason: string): BrokerError {
    return invalid(`cannot replay ${describe(this.source)}: ${reason}`);
  }
}
