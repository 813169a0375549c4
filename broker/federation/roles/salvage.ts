import type { Timer } from '../../../runtime/index.ts';
import { IdSet, type Message } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import type { Needs } from '../parts.ts';
import { nameOf, targetOf } from '../catalog/index.ts';
import type { QueueRecord } from '../definitions.ts';
import type { QueueProxies, QueueProxy } from '../proxy/index.ts';
import { walk } from '../holder/index.ts';

type Parts = Needs<'catalog' | 'log' | 'rules' | 'scheduler'>;

const LOST_FOUND = 'oigy.lost-found';
/** The deletion marker is gossiped apart from the queue's tombstone, and may arrive this much later. */
const MARKER_WAIT_MS = 2000;

/**
 * Empties a copy whose queue has been deleted. Messages that the deleter didn't know of may have been confirmed, as
 * beyond a cut. They go to the durable queue that has the name now, or else to the lost-and-found queue.
 */
export class Salvage {
  private timer: Timer | undefined;
  private running = false;
  private stopped = false;
  private wasRefused = false;

  constructor(
    private readonly parts: Parts,
    private readonly proxies: QueueProxies,
    private readonly copy: Copy,
    private readonly finished: () => void,
  ) {}

  update(): void {
    if (this.stopped || this.running || !this.parts.catalog.isDeleted(this.copy.key)) return;
    for (const key of new Set([this.copy.key, this.queueKey])) {
      const deletionMarker = this.parts.catalog.deletionMarker(key);
      if (deletionMarker !== undefined) this.copy.settle(deletionMarker);
    }
    const { name } = nameOf(this.queueKey);
    // A mobile broker's copy of an outbox was never held under a placement. The outbox's holders have all of it.
    const isSpare = this.queueKey !== this.copy.key && this.copy.record === undefined;
    if (!isSpare && !this.parts.rules.isDisposable?.(name) && this.copy.persistentIds().size > 0) {
      this.timer ??= this.parts.scheduler.after(MARKER_WAIT_MS, () => void this.start());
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

  /** The copy's own key, or that of the queue whose outbox it was. */
  private get queueKey(): string {
    return targetOf(this.copy.key) ?? this.copy.key;
  }

  private async start(): Promise<void> {
    const { catalog } = this.parts;
    // A marker that hasn't come yet may be waiting at a far link.
    await (catalog.deletionMarker(this.copy.key) === undefined ? catalog.flushFar() : catalog.flush());
    this.update();
    if (this.stopped) return;
    this.running = true;
    const ids = this.copy.persistentIds().clone();
    const target = this.target();
    const queue = nameOf(this.queueKey).name;
    this.parts.log.warn(
      { queue, to: target.definition.name, messages: ids.size },
      'salvaging messages of a deleted queue',
    );
    this.move(ids, this.proxies.to(target));
  }

  private target(): QueueRecord {
    const { catalog } = this.parts;
    const { vhost, name } = nameOf(this.queueKey);
    // Skip any queue of these names that is transient or exclusive, since it wouldn't keep the messages.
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
  private move(ids: IdSet, proxy: QueueProxy): void {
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
      const sinceMs = this.parts.scheduler.now() - this.copy.stamped(source, counter).ageMs;
      return proxy.post({ message, receipt: { settled }, sinceMs, salvaged: true });
    };
    const step = (): void => {
      if (this.stopped) return;
      const outcome = walk(this.copy, ids, post, step);
      if (outcome === 'stopped') proxy.whenRoom(step);
      else if (outcome === 'finished') landed();
    };
    step();
  }
}
