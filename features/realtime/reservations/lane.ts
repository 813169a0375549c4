import { type Clock, Requests, schema } from '../../../runtime/index.ts';
import type { Lane, LaneHandler, Mesh } from '../../../topology/index.ts';
import { type Message, type MessageOf, messageCodec } from './messages.ts';

const ANSWER_MS = 2000;

type Reply = MessageOf<'answer' | 'figures'>;

interface Listener {
  onMessage(message: Message): void;
  onClose(): void;
}

/** One lane between an `Announcer` and a `ReservationTable`. Either end can send a message or make a request. */
export class ReservationLane implements LaneHandler {
  private readonly lane: Lane;
  private readonly requests: Requests<Reply>;

  constructor(
    clock: Clock,
    private readonly mesh: Mesh,
    connect: (handler: LaneHandler) => Lane,
    private readonly listener: Listener,
  ) {
    this.requests = new Requests(clock);
    this.lane = connect(this);
  }

  /** Ignores the lane's flow control, since the traffic is bounded by the number of subscriptions. */
  tell(message: Message): void {
    this.lane.send(schema.encode(messageCodec, message));
  }

  /** Resolves with undefined if the lane closes or the peer doesn't answer in time. */
  ask(question: (call: number) => Message): Promise<Reply | undefined> {
    const timeoutMs = ANSWER_MS + 4 * (this.mesh.distance(this.lane.peer)?.ms ?? 0);
    return this.requests.ask(timeoutMs, (call) => this.tell(question(call)));
  }

  close(): void {
    this.lane.close();
    this.requests.failAll();
  }

  onFrame(frame: Buffer): void {
    const message = schema.decode(messageCodec, frame);
    if (message.type === 'answer' || message.type === 'figures') this.requests.reply(message.call, message);
    else this.listener.onMessage(message);
  }

  onDrain(): void {}

  onClose(): void {
    this.close();
    this.listener.onClose();
  }
}
