import { type BrokerId, type Lane, type LaneHandler, type Mesh, Service } from '../../../topology/index.ts';
import type { Turns } from '../turns.ts';
import type { Acceptor, Flow, FlowHandler } from './flow.ts';
import { openLoopback } from './loopback.ts';
import type { Op } from './ops.ts';
import { Wire } from './wire.ts';

/** Opens flows to any broker, this one too. Backlogs have a lane of their own, so they don't delay new messages. */
export class Flows {
  private readonly wires = { live: new Map<BrokerId, Wire>(), bulk: new Map<BrokerId, Wire>() };

  constructor(
    private readonly mesh: Mesh,
    private readonly turns: Turns,
    private readonly accept: Acceptor,
  ) {
    mesh.listen(Service.queues, (lane) => new Wire(turns, () => lane, accept));
  }

  /** `first` says what the flow is for. If the peer is unreachable, the flow closes in the next turn. */
  open(peer: BrokerId, first: Op, handler: FlowHandler): Flow {
    const flow =
      peer === this.mesh.self.id
        ? openLoopback(peer, this.turns, handler, this.accept)
        : this.wire(peer, first.type === 'fetch' ? 'bulk' : 'live').open(handler);
    flow.send(first);
    return flow;
  }

  private wire(peer: BrokerId, urgency: 'live' | 'bulk'): Wire {
    const known = this.wires[urgency].get(peer);
    if (known?.closed === false) return known;
    const connect = (handler: LaneHandler): Lane => this.mesh.open(peer, Service.queues, urgency, handler);
    const wire = new Wire(this.turns, connect, (flow) => flow.close());
    this.wires[urgency].set(peer, wire);
    return wire;
  }
}
