import type { Timer } from '../../../runtime/index.ts';
import { IdSet, type Message } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import type { Context } from '../parts.ts';
import { isRetentionQueue, type QueueRecord } from '../definitions.ts';
import type { QueueProxy } from '../proxy/queue-proxy.ts';
import type { QueueProxies } from '../proxy/queue-proxies.ts';
import { walk } from '../holder/walk.ts';

const LOST_FOUND = 'oigy.lost-found';
/** The list of what a deletion settled travels apart from its tombstone, and may come a little later. */
const GRAVE_WAIT_MS = 2000;

/**
 * A copy whose queue has been deleted. What the deletion didn't settle may have been confirmed out of the deleter's
 * sight, so it goes to the durable queue that has the name now, or else to the lost-and-found queue. A copy whose
 * queue may only be missing from a damaged catalog is left as it is.
 */
export class Salvage {
  private timer: Timer | undefined;
  private running = false;
  private stopped = false;
  private wasRefused = false;

  constructor(
    private readonly context: Context,
    private readonly doors: QueueProxies,
    private readonly copy: Copy,
    private readonly finished: () => void,
  ) {}

  update(): void {
    if (this.stopped || this.running || !this.context.catalog.isDeleted(this.copy.key)) return;
    const grave = this.context.catalog.grave(this.copy.key);
    if (grave !== undefined) this.copy.settle(grave);
    const { name } = this.context.catalog.nameOf(this.copy.key);
    if (!isRetentionQueue(name) && this.copy.persistentIds().size > 0) {
      this.timer ??= this.context.turns.after(GRAVE_WAIT_MS, () => void this.start());
      return;
    }
    this.stop();
    this.copy.destroy();
    this.finished();
  }

  stop(): void {
    this.stopped = true;
    this.timer?.cancel();
  }

  private async start(): Promise<void> {
    await this.context.catalog.flush();
    this.update();
    if (this.stopped) return;
    this.running = true;
    const ids = this.copy.persistentIds().clone();
    const target = this.target();
    const queue = this.context.catalog.nameOf(this.copy.key).name;
    this.context.log.warn(
      { queue, to: target.definition.name, messages: ids.size },
      'salvaging messages of a deleted queue',
    );
    this.move(ids, this.doors.to(target));
  }

  private target(): QueueRecord {
    const { catalog } = this.context;
    const { vhost, name } = catalog.nameOf(this.copy.key);
    // A client may have declared a queue of the same name that wouldn't keep them.
    for (let tried = Number(this.wasRefused); ; tried++) {
      const candidate = [name, LOST_FOUND][tried] ?? `${LOST_FOUND}.${tried}`;
      const record = catalog.queues.get(vhost, candidate);
      if (record?.definition.durable && record.definition.owner === undefined) return record;
      if (record === undefined && tried > 0) {
        const definition = { vhost, name: candidate, durable: true, autoDelete: false, owner: undefined };
        return catalog.declareQueue({ ...definition, arguments: Buffer.alloc(0) });
      }
    }
  }

  /**
   * Each message is dropped here once its new queue has confirmed it. It isn't settled: should the queue turn out to
   * exist, its other copies must keep the message. What is refused is tried again, in lost-and-found.
   */
  private move(ids: IdSet, door: QueueProxy): void {
    let outstanding = 1;
    const landed = (): void => {
      if (--outstanding > 0) return;
      this.running = false;
      this.timer = undefined;
      this.update();
    };
    const post = (source: number, counter: number, message: Message): boolean => {
      outstanding++;
      const settled = (stored: boolean): void => {
        if (stored && !this.stopped) this.copy.drop(IdSet.of(source, counter));
        this.wasRefused ||= !stored;
        landed();
      };
      const sinceMs = this.context.turns.now() - this.copy.stamped(source, counter).ageMs;
      return door.post({ message, receipt: { settled }, sinceMs, salvaged: true });
    };
    const step = (): void => {
      if (this.stopped) return;
      const outcome = walk(this.copy, ids, post, step);
      if (outcome === 'stopped') door.whenRoom(step);
      else if (outcome === 'finished') landed();
    };
    step();
  }
}
