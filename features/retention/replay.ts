/**
 * The binder's side of a replay. It copies the retained messages to the destination while publishers go on, and the
 * keeper drops nothing that it hasn't seen. Then every broker pauses its publishes to the exchange, it copies the
 * last few, and the binding is made. So each message is either copied or routed by the binding, and the copies come
 * first. A binder that dies leaves no binding, and the client's next try replays all again.
 */
import { schema } from '../../runtime/index.ts';
import {
  type BindingDefinition,
  type ExchangeRecord,
  type QueueRecord,
  QueueRefusal,
} from '../../broker/federation/index.ts';
import { IdSet, type Message } from '../../broker/model/index.ts';
import { BrokerError } from '../../broker/core/api.ts';
import type { Context } from '../../broker/core/context.ts';
import { describe, notFound, type Resource } from '../../broker/core/names.ts';
import type { Rule } from '../../broker/core/routing/router.ts';
import { summonsFor } from './retained-queues.ts';
import { type Answer, answerCodec, type Request, requestCodec } from './protocol.ts';
import { isReplaying } from './settings.ts';
import { asPublished } from './sieve.ts';

/** How much longer than for any answer a replay waits for others to finish. */
const QUEUING_MS = 60_000;
const CONFIRM_MS = 30_000;
/** Rounds of catching up before the pause, which end early when one is as short as this. */
const ROUNDS = 4;
const SHORT_ROUND = 256;

type Progress = Extract<Answer, { type: 'progress' }>;

class Replay {
  private readonly replay: number;
  private readonly source: Resource;
  private readonly destination: Resource;
  private seen: IdSet | undefined;

  constructor(
    private readonly context: Context,
    private readonly keeper: QueueRecord,
    private readonly binding: BindingDefinition,
    private readonly check: () => void,
  ) {
    const { vhost, source, destinationKind, destination } = binding;
    this.replay = context.runtime.random.below(2 ** 53);
    this.source = { kind: 'exchange', vhost, name: source };
    this.destination = { kind: destinationKind, vhost, name: destination };
  }

  async run(bind: () => Promise<void>): Promise<void> {
    const { replay } = this;
    try {
      await this.ask(this.joining());
      // Another client made the same binding while this one waited.
      if (this.context.tables.has(this.binding)) return;
      await this.copyRound();
      await this.ask({ type: 'turn', replay });
      for (let round = 0; round < ROUNDS && (await this.copyRound()) > SHORT_ROUND; ) round++;
      await this.changeOver(bind);
    } finally {
      this.consult({ type: 'leave', replay }).catch(() => {});
    }
  }

  private async changeOver(bind: () => Promise<void>): Promise<void> {
    const { federation } = this.context;
    const pause = await federation.summon(summonsFor(this.keeper));
    try {
      await this.copyRound();
      await bind();
      if (pause.isWhole()) return;
      // Some broker went on publishing, and it isn't known since when it has had the binding. Better twice than never.
      (await federation.summon(summonsFor(this.keeper))).dismiss();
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
        wanted: this.binding,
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
    const { vhost, kind, name } = this.destination;
    const graph = this.context.tables.graph(vhost);
    const incoming = (kind === 'queue' ? graph.queues : graph.exchanges).get(name)?.incoming ?? [];
    const isOwn = ({ routingKey, arguments: table }: Rule): boolean =>
      routingKey === this.binding.routingKey && table.equals(this.binding.arguments);
    return [...incoming].filter(
      (other) => other.source.name === this.source.name && isReplaying(other) && !isOwn(other),
    );
  }

  /** Resolves when the queues have stored them. */
  private async deliver(messages: readonly Message[], isRepeat: boolean): Promise<void> {
    const { federation, runtime } = this.context;
    const confirms: Promise<boolean>[] = [];
    this.check();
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
    const { tables, walk } = this.context;
    const { vhost, kind, name } = this.destination;
    const graph = tables.graph(vhost);
    const node = (kind === 'queue' ? graph.queues : graph.exchanges).get(name);
    if (node?.isQueue === false) {
      const { message, moreKeys } = asPublished(stored);
      walk.run(graph, node, message, moreKeys, graph.exchanges.get(this.source.name));
      return walk.waiting ?? walk.queues.slice(0, walk.count);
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
    const queue = this.context.federation.queue(this.keeper);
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
    return new BrokerError('PRECONDITION_FAILED', `cannot replay ${describe(this.source)}: ${reason}`);
  }
}

/** `check` throws if the binding may not be made any more, and `bind` makes it on every reachable broker. */
export async function replayAndBind(
  context: Context,
  exchange: ExchangeRecord,
  binding: BindingDefinition,
  { check, bind }: { readonly check: () => void; readonly bind: () => Promise<void> },
): Promise<void> {
  const keeper = context.keepers.provide(exchange);
  await (keeper === undefined ? bind() : new Replay(context, keeper, binding, check).run(bind));
}
