import { crc32 } from 'node:zlib';
import {
  type BrokerId,
  type Lane,
  type LaneHandler,
  type Mesh,
  NO_TAG,
  Service,
} from '../../../topology/index.ts';
import type { Message } from '../../model/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import { type Acceptor, type Flow, type FlowHandler, IGNORE, movingMs } from './flow.ts';
import { Loopback } from './loopback.ts';
import type { Op, OpOf } from './ops.ts';
import { DedicatedMultiplexer } from './dedicated-multiplexer.ts';
import { Multiplexer } from './multiplexer.ts';
import { Relays } from './relay/index.ts';

/**
 * The tag by which links recognise a queue's dedicated lanes: those of its proxies (`way`) or of its standbys (`copy`).
 * Queues whose tags collide share their reserved bandwidth.
 */
export function tagOf(key: string, use: 'way' | 'copy'): number {
  return 1 + crc32(`${use} ${key}`);
}

/** The settings of this broker's proxy for a queue that has dedicated lanes. */
export interface DedicatedLanes {
  /** Its publishers stop at this many unconfirmed bytes, whatever other queues hold. */
  readonly windowBytes: number | undefined;
  /** Publishers are expected on this broker, so the proxy attaches in advance and the first message doesn't wait. */
  readonly isOrigin: boolean;
}

/**
 * Opens flows to any broker, including this one. All flows to a near peer share two lanes: one for live traffic and one
 * for backlogs, which thus never delay new messages. Flows to a far one are relayed over trunks.
 */
export class Flows {
  /** The queues that have dedicated lanes, by key. */
  dedicated: ReadonlyMap<string, DedicatedLanes> = new Map();
  private readonly loopback: Loopback;
  private readonly relays: Relays;
  private readonly multiplexers = {
    live: new Map<BrokerId, Multiplexer>(),
    bulk: new Map<BrokerId, Multiplexer>(),
  };

  constructor(
    private readonly mesh: Mesh,
    private readonly scheduler: TaskScheduler,
    private readonly accept: Acceptor,
    windowShare = 1,
    /** Hears of each message that this broker is about to send over a trunk. */
    beforeCrossing: (neighbour: BrokerId, message: Message) => void = () => {},
  ) {
    this.loopback = new Loopback(mesh.self.id, scheduler);
    const openOnLane = (peer: BrokerId, first: OpOf<'relay'>): Flow => {
      const flow = this.sharedMultiplexer(peer, first.isBulk ? 'bulk' : 'live').open(IGNORE);
      flow.send(first);
      return flow;
    };
    this.relays = new Relays({ mesh, scheduler, windowShare, accept, beforeCrossing, openOnLane });
    const acceptShared: Acceptor = (flow, first) =>
      first.type === 'relay' ? this.relays.acceptOnLane(flow, first) : accept(flow, first);
    mesh.listen(Service.queues, (lane) =>
      lane.tag === NO_TAG
        ? new Multiplexer(scheduler, () => lane, acceptShared)
        : new DedicatedMultiplexer(mesh, scheduler, () => lane, accept),
    );
    mesh.changed.on(() => this.leaveFarLanes());
  }

  /** Opens a flow, whose `first` op says what it is for. If the peer is unreachable, it closes in the next turn. */
  open(peer: BrokerId, first: Op, handler: FlowHandler): Flow {
    const flow = this.openEmpty(peer, first, handler);
    flow.send(first);
    return flow;
  }

  /** Whether this flow should be opened again: its queue now has dedicated lanes, or its route has changed its kind. */
  isMisplaced(flow: Flow | undefined, key: string): boolean {
    if (flow === undefined) return false;
    return flow.isMisplaced || (this.dedicated.size > 0 && flow.isShared && this.dedicated.has(key));
  }

  private openEmpty(peer: BrokerId, first: Op, handler: FlowHandler): Flow {
    if (peer === this.mesh.self.id) return this.loopback.open(handler, this.accept);
    if ((first.type === 'attach' || first.type === 'hold') && this.dedicated.has(first.key))
      return this.dedicatedMultiplexer(peer, first).open(handler);
    if (this.relays.reach(peer)) return this.relays.open(peer, first, handler);
    return this.sharedMultiplexer(peer, first.type === 'fetch' ? 'bulk' : 'live').open(handler);
  }

  private dedicatedMultiplexer(peer: BrokerId, first: OpOf<'attach' | 'hold'>): Multiplexer {
    const tag = tagOf(first.key, first.type === 'attach' ? 'way' : 'copy');
    const connect = (handler: LaneHandler): Lane =>
      this.mesh.open(peer, Service.queues, 'live', handler, tag);
    return new DedicatedMultiplexer(this.mesh, this.scheduler, connect, (flow) => flow.close());
  }

  private sharedMultiplexer(peer: BrokerId, urgency: 'live' | 'bulk'): Multiplexer {
    const known = this.multiplexers[urgency].get(peer);
    if (known?.closed === false) return known;
    const connect = (handler: LaneHandler): Lane => this.mesh.open(peer, Service.queues, urgency, handler);
    const multiplexer = new Multiplexer(this.scheduler, connect, (flow) => flow.close());
    this.multiplexers[urgency].set(peer, multiplexer);
    return multiplexer;
  }

  /** Gives up the shared lanes whose route has got a far link. What waits in such a lane could take minutes to cross. */
  private leaveFarLanes(): void {
    for (const byPeer of Object.values(this.multiplexers)) {
      for (const [peer, multiplexer] of byPeer) {
        if (multiplexer.closed || !this.relays.reach(peer)) continue;
        byPeer.delete(peer);
        multiplexer.isMisplaced = true;
        this.scheduler.after(movingMs(this.mesh, peer), () => multiplexer.abort());
      }
    }
  }
}
