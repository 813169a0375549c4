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

/** The tag of a queue's own lanes: those from its doors, or those to its standbys. Queues whose tags meet share their budgets. */
export function tagOf(key: string, use: 'way' | 'copy'): number {
  return 1 + crc32(`${use} ${key}`);
}

/** What a queue with lanes of its own asks of this broker's door. */
export interface Apart {
  /** Its publishers stop at this many unconfirmed bytes, whatever other queues hold. */
  readonly windowBytes: number | undefined;
  /** Publishers are expected here, and the first mustn't wait for the door to attach. */
  readonly isOrigin: boolean;
}

/** Opens flows to any broker, this one too. Backlogs have a lane of their own, so they don't delay new messages. */
export class Flows {
  /** The queues that get lanes of their own: see `RunningFederation.setApart`. */
  apart: ReadonlyMap<string, Apart> = new Map();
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

  /** `first` says what the flow is for. If the peer is unreachable, the flow closes in the next turn. */
  open(peer: BrokerId, first: Op, handler: FlowHandler): Flow {
    const flow =
      peer === this.mesh.self.id
        ? this.loopback.open(handler, this.accept)
        : this.multiplexerFor(peer, first).open(handler);
    flow.send(first);
    return flow;
  }

  /** Whether a flow that was opened for this queue should be opened anew, on a lane of its own. */
  isMisplaced(flow: Flow | undefined, key: string): boolean {
    return this.apart.size > 0 && flow?.isShared === true && this.apart.has(key);
  }

  private multiplexerFor(peer: BrokerId, first: Op): Multiplexer {
    if ((first.type !== 'attach' && first.type !== 'hold') || !this.apart.has(first.key))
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
