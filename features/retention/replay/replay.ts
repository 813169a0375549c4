/**
 * The binder's side of a replay. It copies the retained messages to the destination while publishers go on, and the
 * keeper drops nothing that it hasn't seen. Then every broker pauses its publishes to the exchange, it copies the
 * last few, and the binding is made. So each message is either copied or routed by the binding, and the copies come
 * first. A binder that dies leaves no binding, and the client's next try replays all again.
 */
import { schema } from '../../../runtime/index.ts';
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

/** How much longer than for any answer a replay waits for others to finish. */
const QUEUING_MS = 60_000;
const CONFIRM_MS = 30_000;
/** Rounds of catching up before the pause, which end early when one is as short as this. */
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
    private readonly keeper: QueueRecord,
    private readonly request: BindRequest,
  ) {
    const { vhost, source, destinationKind, destination } = request.binding;
    this.replay = core.runtime.random.below(2 ** 53);
    this.source = { kind: 'exchange', vhost, name: source };
    this.destination = { kind: destinationKind, vhost, name: destination };
  }

  async run(): Promise<void> {
    const { replay } = this;
    try {
      await this.ask(this.joining());
      // Another client made the same binding while this one waited.
      if (this.request.tables.has(this.request.binding)) return;
      await this.copyRound();
      await this.ask({ type: 'turn', replay });
      for (let round = 0; round < ROUNDS && (await this.copyRound()) > SHORT_ROUND; ) round++;
      await this.changeOver();
    } finally {
      this.consult({ type: 'leave', replay }).catch(() => {});
    }
  }

  private async changeOver(): Promise<void> {
    const { federation } = this.core;
    const pause = await federation.summon(pauseSubject(this.keeper));
    try {
      await this.copyRound();
      await this.request.bind();
      if (pause.isWhole()) return;
      // Some broker went on publishing, and it isn't known since when it has had the binding. Better twice than never.
      (await federation.summon(pauseSubject(this.keeper))).dismiss();
      await this.copyRound(true);
    } finally {
      pause.dismiss();
    }
  }

  /** Returns how many messages were looked at. With `isRepeat`, the binding may have routed them already. */
  private async copyRound(isRepeat = false): Promise<number> {
    let count = 0;
    for (let more = true; more; ) {
      const batch = await this.ask({
        type: 'read',
        replay: this.replay,
        wanted: this.request.binding,
        covered: this.covered(),
      });
      await this.deliver(batch.messages, isRepeat);
      count += batch.seen.size;
      more = batch.more;
    }
    return count;
  }

  /** The destination has had all that these match, replayed or live. */
  private covered(): Rule[] {
    const incoming = this.request.tables.find(this.destination)?.incoming ?? [];
    const isOwn = ({ routingKey, arguments: table }: Rule): boolean =>
      routingKey === this.request.binding.routingKey && table.equals(this.request.binding.arguments);
    return [...incoming].filter(
      (other) => other.source.name === this.source.name && isReplaying(other) && !isOwn(other),
    );
  }

  /** Resolves when the queues have stored them. */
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
    let answer = await this.consult(request);
    while (answer.type === 'unknown') {
      await this.consult(this.joining());
      answer = await this.consult(request);
    }
    if (answer.type === 'overrun') throw this.failed("it can't keep up with the publishers");
    (this.seen ??= new IdSet()).addAll(answer.seen);
    return answer;
  }

  private async consult(request: Request): Promise<Answer> {
    const queue = this.core.federation.queue(this.keeper);
    const waitMs = request.type === 'join' || request.type === 'turn' ? QUEUING_MS : 0;
    try {
      const advice = await queue.consult(schema.encode(requestCodec, request), waitMs);
      return schema.decode(answerCodec, advice.body);
    } catch (error) {
      if (!(error instanceof QueueRefusal)) throw error;
      throw error.reason === 'deleted'
        ? notFound(this.source)
        : this.failed('its home gave no answer in time');
    }
  }

  private failed(reason: string): BrokerError {
    return invalid(`cannot replay ${describe(this.source)}: ${reason}`);
  }
}
