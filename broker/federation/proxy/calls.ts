import { Requests } from '../../../runtime/index.ts';
import { QueueRefusal, type RefusalReason } from '../api.ts';
import type { Flow, OpOf, Request } from '../flow/index.ts';

/** How long a call waits for a home. That is long enough for the slowest kind of recovery. */
const CALL_MS = 30_000;

export type Answer = OpOf<'reply' | 'got' | 'extensionAnswer'>;

/** A queue proxy's requests that the home hasn't answered yet. They are sent again, in order, to the next home. */
export class Calls extends Requests<Answer | RefusalReason, Request> {
  has(type: Request['type']): boolean {
    return this.size > 0 && this.entries().some(([, request]) => request.type === type);
  }

  /** The callbacks run synchronously, so they see the answer before the flow's next op is handled. */
  make(
    request: Request,
    flow: Flow | undefined,
    answered: (answer: Answer) => void,
    refused: (refusal: QueueRefusal) => void,
    waitMs = 0,
  ): void {
    const done = (answer: Answer | RefusalReason = 'unavailable'): void => {
      if (typeof answer === 'string') refused(new QueueRefusal(answer));
      else if (answer.type === 'reply' && answer.refusal) refused(new QueueRefusal(answer.refusal));
      else answered(answer);
    };
    const call = this.add(CALL_MS + waitMs, done, request);
    flow?.send({ type: 'call', call, request });
  }

  fail(type: Request['type']): void {
    for (const [call, request] of this.entries()) if (request.type === type) this.reply(call, 'unavailable');
  }

  resend(flow: Flow): void {
    for (const [call, request] of this.entries()) flow.send({ type: 'call', call, request });
  }
}
