import { crc32 } from 'node:zlib';
import {
  type BrokerId,
  type Lane,
  type LaneHandler,
  type Mesh,
  NO_TAG,
  Service,
} from '../../../topology/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import type { Acceptor, Flow, FlowHandler } from './flow.ts';
import { Loopback } from './loopback.ts';
import type { Op } from './ops.ts';
import { DedicatedMultiplexer } from './dedicated-multiplexer.ts';
import { Multiplexer } from './multiplexer.ts';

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
 * Opens flows to any broker, including this one. All flows to a peer share two lanes: one for live traffic and one for
 * backlogs, which thus never delay new messages.
 */
export class Flows {
  /** The queues that have dedicated lanes, by key. */
  dedicated: ReadonlyMap<string, DedicatedLanes> = new Map();
  private readonly loopback: Loopback;
  private readonly multiplexers = {
    live: new Map<BrokerId, Multiplexer>(),
    bulk: new Map<BrokerId, Multiplexer>(),
  };

  constructor(
    private readonly mesh: Mesh,
    private readonly scheduler: TaskScheduler,
    private readonly accept: Acceptor,
  ) {
    this.loopback = new Loopback(mesh.self.id, scheduler);
    mesh.listen(Service.queues, (lane) =>
      lane.tag === NO_TAG
        ? new Multiplexer(scheduler, () => lane, accept)
        : new DedicatedMultiplexer(mesh, scheduler, () => lane, accept),
    );
  }

  /** Opens a flow, whose `first` op says what it is for. If the peer is unreachable, it closes in the next turn. */
  open(peer: BrokerId, first: Op, handler: FlowHandler): Flow {
    const flow =
      peer === this.mesh.self.id
        ? this.loopback.open(handler, this.accept)
        : this.multiplexerFor(peer, first).open(handler);
    flow.send(first);
    return flow;
  }

  /** Whether this flow is on a shared lane although its queue now has dedicated ones, and so must be reopened. */
  isMisplaced(flow: Flow | undefined, key: string): boolean {
    return this.dedicated.size > 0 && flow?.isShared === true && this.dedicated.has(key);
  }

  private multiplexerFor(peer: BrokerId, first: Op): Multiplexer {
    if ((first.type !== 'attach' && first.type !== 'hold') || !this.dedicated.has(first.key))
      return this.sharedMultiplexer(peer, first.type === 'fetch' ? 'bulk' : 'live');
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
}
