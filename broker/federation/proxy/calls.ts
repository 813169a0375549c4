import type { Timer } from '../../../runtime/index.ts';
import { QueueRefusal, type RefusalReason } from '../api.ts';
import type { Flow } from '../flow/flow.ts';
import type { OpOf, Request } from '../flow/ops.ts';
import type { Scheduler } from '../scheduler.ts';

/** Long enough for any recovery, the backstop's too. */
const CALL_MS = 30_000;

export type Answer = OpOf<'reply' | 'got' | 'advice'>;

interface Call {
  readonly request: Request;
  readonly timer: Timer;
  readonly answered: (answer: Answer) => void;
  readonly refused: (refusal: QueueRefusal) => void;
}

/** The requests that the home hasn't answered. They are made again, in order, to the next home. */
export class Calls {
  private readonly open = new Map<number, Call>();
  private lastId = 0;

  constructor(private readonly turns: Scheduler) {}

  get isEmpty(): boolean {
    return this.open.size === 0;
  }

  has(type: Request['type']): boolean {
    return Array.from(this.open.values()).some((call) => call.request.type === type);
  }

  /** The callbacks run at once, before the next op of the flow is looked at. */
  make(
    request: Request,
    flow: Flow | undefined,
    answered: Call['answered'],
    refused: Call['refused'],
    waitMs = 0,
  ): void {
    const id = ++this.lastId;
    const timer = this.turns.after(CALL_MS + waitMs, () =>
      this.take(id)?.refused(new QueueRefusal('unavailable')),
    );
    this.open.set(id, { request, timer, answered, refused });
    flow?.send({ type: 'call', call: id, request });
  }

  resend(flow: Flow): void {
    for (const [id, { request }] of this.open) flow.send({ type: 'call', call: id, request });
  }

  /** Returns false if nobody waits for it any more. */
  answer(answer: Answer): boolean {
    const call = this.take(answer.call);
    if (answer.type === 'reply' && answer.refusal !== undefined)
      call?.refused(new QueueRefusal(answer.refusal));
    else call?.answered(answer);
    return call !== undefined;
  }

  refuseAll(reason: RefusalReason): void {
    for (const id of this.open.keys()) this.take(id)?.refused(new QueueRefusal(reason));
  }

  private take(id: number): Call | undefined {
    const call = this.open.get(id);
    this.open.delete(id);
    call?.timer.cancel();
    return call;
  }
}
