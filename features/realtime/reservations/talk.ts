import { type Clock, schema } from '../../../runtime/index.ts';
import type { Lane, LaneHandler, Mesh } from '../../../topology/index.ts';
import { type Message, type MessageOf, messageCodec } from './messages.ts';

const ANSWER_MS = 2000;

type Reply = MessageOf<'answer' | 'figures'>;

export interface Listener {
  onMessage(message: Message): void;
  onClose(): void;
}

/** One lane about reservations, on which either end can ask and wait for the reply. */
export class Talk implements LaneHandler {
  readonly lane: Lane;
  private readonly waiting = new Map<number, (reply: Reply | undefined) => void>();
  private lastCall = 0;

  constructor(
    private readonly clock: Clock,
    private readonly mesh: Mesh,
    connect: (handler: LaneHandler) => Lane,
    private readonly listener: Listener,
  ) {
    this.lane = connect(this);
  }

  /** The lane's credit needn't be heeded: what is said is bounded by the number of subscriptions. */
  tell(message: Message): void {
    this.lane.send(schema.encode(messageCodec, message));
  }

  /** Undefined if the lane closes or the peer takes too long. */
  ask(question: (call: number) => Message): Promise<Reply | undefined> {
    const call = ++this.lastCall;
    this.tell(question(call));
    return new Promise((resolve) => {
      const finish = (reply?: Reply): void => {
        timer.cancel();
        this.waiting.delete(call);
        resolve(reply);
      };
      const timer = this.clock.after(ANSWER_MS + 4 * (this.mesh.distance(this.lane.peer)?.ms ?? 0), finish);
      this.waiting.set(call, finish);
    });
  }

  close(): void {
    this.lane.close();
    for (const finish of this.waiting.values()) finish(undefined);
  }

  onFrame(frame: Buffer): void {
    const message = schema.decode(messageCodec, frame);
    if (message.type === 'answer' || message.type === 'figures') this.waiting.get(message.call)?.(message);
    else this.listener.onMessage(message);
  }

  onDrain(): void {}

  onClose(): void {
    this.close();
    this.listener.onClose();
  }
}
