import { messageOf, type Timer } from '../../../runtime/index.ts';
import { IdSet, type Message, type ReadonlyIdSet } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import type { Needs } from '../parts.ts';
import type { QueueRecord, QueueSettings } from '../definitions.ts';
import type { ExtendedQueue, Extension } from '../extension.ts';
import type { QueueState } from './queue-state.ts';
import type { DeliveryTarget } from './subscribers.ts';

type Parts = Needs<'log' | 'rules' | 'scheduler'>;

const NO_IDS: ReadonlyIdSet = new IdSet();

/** Loads a queue's extension at its home, passes calls to it, and gives it access to the queue. */
export class ExtensionHost implements ExtendedQueue {
  readonly copy: Copy;
  readonly inherited: IdSet;
  private extension: Extension | undefined;
  private loading = false;
  private isInformed = false;
  private stopped = false;
  /** The tasks that wait for the extension to open. Undefined once it is open. */
  private waiting: (() => void)[] | undefined = [];

  constructor(
    private readonly parts: Parts,
    private readonly record: QueueRecord,
    private readonly state: QueueState,
    private readonly home: Pick<ExtendedQueue, 'isPaused' | 'whenDiskHasRoom'>,
  ) {
    this.copy = state.copy;
    this.inherited = this.copy.held.clone();
    this.inherited.addAll(this.copy.settled);
  }

  get isOpen(): boolean {
    return this.waiting === undefined;
  }

  get name(): string {
    return this.record.definition.name;
  }

  get ready(): ReadonlyIdSet {
    return this.state.backlog.ids;
  }

  get settings(): QueueSettings {
    return this.state.settings;
  }

  get isPaused(): boolean {
    return this.home.isPaused;
  }

  /** Loads the extension, and runs the task once it is open. Call it only after the takeover sync. */
  whenOpen(task: () => void): void {
    if (this.waiting === undefined) return task();
    this.waiting.push(task);
    this.isInformed = true;
    this.update();
  }

  update(): void {
    this.extension?.update();
    const { rules } = this.parts;
    if (this.loading || !this.isInformed || rules.extension === undefined) return;
    this.loading = true;
    rules.extension(this.record).then(
      (make) => {
        if (!this.stopped) this.start(make(this));
      },
      (error: unknown) => {
        this.loading = false;
        const { vhost, name } = this.record.definition;
        this.parts.log.error({ vhost, name, cause: messageOf(error) }, "couldn't load a queue's extension");
      },
    );
  }

  callExtension(target: DeliveryTarget, call: number, body: Buffer): void {
    this.extension?.onCall({
      caller: target,
      body,
      answer: (answer, lent = NO_IDS) => {
        this.withdraw(lent);
        target.unacked.addAll(lent);
        target.flow.send({ type: 'extensionAnswer', call, body: answer, lent });
      },
    });
  }

  left(target: DeliveryTarget): void {
    this.extension?.left(target);
  }

  stop(): void {
    this.stopped = true;
    this.extension?.stop();
  }

  expected(): ReadonlyIdSet {
    return this.state.merger.expected();
  }

  withdraw(ids: ReadonlyIdSet): void {
    const before = this.ready.size;
    this.state.backlog.removeAll(ids);
    this.state.counts.delivered += before - this.ready.size;
  }

  add(source: number, counter: number, message: Message): void {
    this.state.accept(source, { type: 'publish', counter, ageMs: 0, again: false, message });
  }

  keep(source: number, counter: number, message: Message): void {
    const stamp = { epoch: this.record.placement.epoch, sequence: this.copy.nextSequence };
    this.state.absorb({ type: 'put', source, counter, ...stamp, ageMs: 0, returns: 0, message });
  }

  settle(ids: ReadonlyIdSet): void {
    this.state.settle(ids);
  }

  expire(source: number, counter: number): void {
    if (this.ready.has(source, counter) && this.copy.held.has(source, counter))
      this.state.limits.expire({ source, counter });
  }

  whenStored(done: () => void): void {
    this.state.whenStored(done);
  }

  whenDiskHasRoom(resume: () => void): void {
    this.home.whenDiskHasRoom(resume);
  }

  now(): number {
    return this.parts.scheduler.now();
  }

  after(delayMs: number, task: () => void): Timer {
    return this.parts.scheduler.after(delayMs, task);
  }

  nextTurn(task: () => void): void {
    const { scheduler } = this.parts;
    scheduler.last(() => scheduler.soon(task));
  }

  private start(extension: Extension): void {
    this.extension = extension;
    this.state.backlog.removeAll(this.ready.without(extension.admit(this.ready)));
    this.state.admit = (ids) => extension.admit(ids);
    this.state.backlog.index(extension);
    extension.start(() => {
      const tasks = this.waiting ?? [];
      this.waiting = undefined;
      for (const task of tasks) if (!this.stopped) task();
    });
  }
}
