import type { Timer } from '../../../runtime/index.ts';
import { IdSet } from '../../model/index.ts';
import type { QueueRecord } from '../definitions.ts';
import { type Flow, IGNORE, type OpOf } from '../flow/index.ts';
import type { Needs } from '../parts.ts';
import type { QueueState } from './queue-state.ts';

type Parts = Needs<'catalog' | 'mesh' | 'scheduler'>;

const LOOK_MS = 500;

/** An outbox's side of the mobile brokers that are docked. It tells them what waits for a site that is out of reach. */
export class FerrySessions {
  /** Each flow, with a mark of the state that it was last told. */
  private readonly told = new Map<Flow, string | undefined>();
  private timer: Timer | undefined;

  constructor(
    private readonly parts: Parts,
    private readonly record: QueueRecord,
    private readonly state: QueueState,
  ) {}

  add(flow: Flow, { settled }: OpOf<'collect'>): void {
    this.state.settle(settled.without(this.state.copy.settled));
    flow.handler = { ...IGNORE, onClose: () => this.told.delete(flow) };
    this.told.set(flow, undefined);
    this.tell();
  }

  stop(): void {
    this.timer?.cancel();
    for (const flow of this.told.keys()) flow.close();
  }

  private tell(): void {
    const { catalog, mesh, scheduler } = this.parts;
    const { copy } = this.state;
    const home = catalog.queues.find(this.record.definition.target as string)?.placement.home;
    const isWaiting = home !== undefined && !mesh.carriesMessages(home);
    const mark = isWaiting ? `${copy.nextSequence} ${copy.held.size}` : '';
    for (const [flow, before] of this.told) {
      if (before === mark) continue;
      this.told.set(flow, mark);
      const held = isWaiting ? copy.held.clone() : new IdSet();
      flow.send({
        type: 'summary',
        held,
        settled: copy.settled.clone(),
        record: undefined,
        clientBrokers: [],
      });
    }
    this.timer?.cancel();
    if (this.told.size > 0) this.timer = scheduler.after(LOOK_MS, () => this.tell());
  }
}
