import { type Clock, schema, Signal } from '../runtime/index.ts';
import { type BrokerId, type LaneHandler, type Mesh, Service } from '../topology/index.ts';
import { encodeMessage, type Message, messageCodec } from './messages.ts';
import type { WillKeeper } from './will/index.ts';

const deaf: LaneHandler = { onFrame() {}, onDrain() {}, onClose() {} };

/**
 * Sends and receives recovery's messages, each on a lane of its own, so that no state is kept per peer. A message to an
 * unreachable broker is lost, and a sender that needs an answer asks again.
 */
export class Messenger {
  readonly received = new Signal<{ readonly from: BrokerId; readonly message: Message }>();
  private stopped = false;

  constructor(
    private readonly clock: Clock,
    private readonly mesh: Mesh,
    wills: WillKeeper,
  ) {
    mesh.listen(Service.recovery, (lane) => ({
      onFrame: (frame) => {
        if (this.stopped) return;
        const message = schema.decode(messageCodec, frame);
        if (!wills.take(lane, message)) this.received.emit({ from: lane.peer, message });
      },
      onDrain() {},
      onClose: () => wills.laneClosed(lane),
    }));
  }

  send(to: BrokerId, message: Message): void {
    if (to === this.mesh.self.id) {
      this.clock.defer(() => {
        if (!this.stopped) this.received.emit({ from: to, message });
      });
      return;
    }
    const lane = this.mesh.open(to, Service.recovery, message.type === 'record' ? 'live' : 'control', deaf);
    lane.send(encodeMessage(message));
    lane.close();
  }

  stop(): void {
    this.stopped = true;
  }
}
