import type { Timer } from '../../../runtime/index.ts';
import { Deque } from '../../../runtime/index.ts';
import type { BrokerId } from '../../../topology/index.ts';
import { IdSet, type ReadonlyIdSet, type Message, type Placement } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import type { Needs } from '../parts.ts';
import { RETRY_MS } from '../timing.ts';
import type { Flow, Op, OpOf } from '../flow/index.ts';
import { countsFor, holdUnder } from '../holder/index.ts';

type Parts = Needs<'flows' | 'mesh' | 'placer' | 'resources' | 'self' | 'scheduler'>;

/**
 * The puts of one turn. They are kept until every holder has them, so that a new standby gets them before the backlog.
 */
interface Round {
  readonly mark: number;
  readonly puts: OpOf<'put'>[];
  readonly done: (() => void)[];
}

interface Link {
  readonly flow: Flow;
  /** Whether the standby was far when the flow was opened. It then isn't sent what outboxes keep. */
  readonly isFar: boolean;
  /** Set once the standby's summary has come. From then on it is sent every change. */
  started: boolean;
  /** The backlog that a far standby hasn't been asked to fetch yet. */
  spared?: IdSet | undefined;
  timer?: Timer;
}

/** A standby's latest acknowledgements, with the id of its start, since a restart makes them void. */
interface Acks {
  readonly boot: number | undefined;
  stored?: OpOf<'stored'>;
  whole?: OpOf<'whole'>;
}

export interface ReplicationHost {
  /** Whether the placement has as many holders as it needs just now, to confirm messages or only to store settles. */
  hasEnoughHolders(hasMessages: boolean): boolean;
  /** How long a far standby is still spared the backlog, since a near one may come back. */
  farBacklogWaitMs(): number;
  /** A standby has said which ids it holds and has settled. */
  summarised(standby: BrokerId, summary: OpOf<'summary'>): void;
  /** A standby has synced the whole backlog. */
  caughtUp(standby: BrokerId): void;
  clientBrokers(): readonly BrokerId[];
}

/**
 * The home's side of replication. It sends every change to the standbys, and calls back when all holders have synced
 * it.
 */
export class Replication {
  /** Set when the home has merged messages without sending them on. The standbys lack those until `restartAll`. */
  isAhead = false;
  /** The held ids that an outbox keeps until this site has all its copies. Far standbys aren't sent those. */
  readonly keptElsewhere = new IdSet();
  private readonly links = new Map<BrokerId, Link>();
  private readonly acks = new Map<BrokerId, Acks>();
  private readonly rounds = new Deque<Round>();
  private open: Round | undefined;
  private lastMark = 0;
  private syncedMark = 0;
  private awaitingWhole: (() => void)[] = [];
  private stopped = false;
  private readonly sealSoon: () => void;

  constructor(
    private readonly parts: Parts,
    private readonly copy: Copy,
    public placement: Placement,
    private readonly host: ReplicationHost,
    /** Whether transient messages are copied too. */
    private readonly copiesAll: boolean,
  ) {
    this.sealSoon = parts.scheduler.batch(() => this.seal());
    holdUnder(copy, placement);
  }

  /** Whether the confirm of this message waits for a sync or for the standbys. */
  covers(message: Message): boolean {
    return (this.copy.durable && message.persistent) || (this.copiesAll && this.placement.holders.length > 1);
  }

  /** Follows a change of the placement, or of the reachable brokers. */
  update(placement: Placement): void {
    if (this.stopped) return;
    if (placement !== this.placement) {
      this.placement = placement;
      holdUnder(this.copy, placement);
      this.closeLinks();
      // Like a standby's acknowledgement, the home's own sync counts only for the placement that it was made under.
      this.syncedMark = 0;
      this.syncTo(this.lastMark - (this.open === undefined ? 0 : 1));
    }
    for (const standby of placement.holders) {
      const link = this.links.get(standby);
      const hasComeNear = link?.isFar === true && !this.parts.mesh.isFar(standby);
      if (hasComeNear || this.parts.flows.isMisplaced(link?.flow, this.copy.key)) this.disconnect(standby);
      if (standby !== this.parts.self && !this.links.has(standby)) this.connect(standby);
    }
    this.advance();
  }

  put(op: OpOf<'put'>): void {
    if (this.keptElsewhere.size > 0 && this.keptElsewhere.has(op.source, op.counter))
      return this.tellNear(op);
    this.round().puts.push(op);
    this.tell(op);
  }

  settle(ids: ReadonlyIdSet): void {
    if (this.keptElsewhere.size > 0) this.keptElsewhere.removeAll(ids);
    this.tell({ type: 'settle', ids }, true);
    for (const link of this.links.values()) {
      link.spared?.removeAll(ids);
      if (link.spared?.size === 0) this.endSparing(link);
    }
  }

  /** Has the standbys fetch what outboxes were keeping. */
  copyKept(): void {
    if (this.keptElsewhere.size === 0) return;
    this.keptElsewhere.removeAll(this.keptElsewhere.clone());
    this.restartAll();
  }

  /** Sends the standbys a change without keeping it for a retry. A standby that reconnects is sent the whole state. */
  tell(op: Op, isLazy = false): void {
    for (const link of this.links.values()) if (link.started) link.flow.send(op, isLazy);
  }

  /** Calls back once every change so far is synced on all holders, and there are enough holders. */
  whenStored(done: () => void): void {
    this.round().done.push(done);
  }

  /** Like `whenStored`, but also waits until the standbys have the whole backlog. */
  whenWhole(done: () => void): void {
    this.whenStored(() => {
      const isWhole = ({ whole }: Acks): boolean =>
        !this.isAhead && whole !== undefined && countsFor(whole, this.placement);
      if (this.everyStandby(isWhole)) done();
      else this.awaitingWhole.push(done);
    });
  }

  /** Reopens a standby's flow, which makes it report again what it holds. */
  restart(standby: BrokerId): void {
    this.disconnect(standby);
    this.parts.scheduler.after(RETRY_MS, () => this.update(this.placement));
  }

  restartAll(): void {
    this.isAhead = false;
    for (const acks of this.acks.values()) acks.whole = undefined;
    for (const standby of Array.from(this.links.keys())) this.restart(standby);
  }

  stop(): void {
    this.stopped = true;
    this.closeLinks();
    // Whatever waits for an alarm to end may still refer to this home, and its messages would keep that alarm on.
    this.open = undefined;
    while (this.rounds.length > 0) this.rounds.shift();
  }

  private tellNear(op: Op): void {
    for (const link of this.links.values()) if (link.started && !link.isFar) link.flow.send(op);
  }

  private round(): Round {
    if (this.open === undefined) {
      this.open = { mark: ++this.lastMark, puts: [], done: [] };
      this.rounds.push(this.open);
      this.sealSoon();
    }
    return this.open;
  }

  private seal(): void {
    if (this.open === undefined || this.stopped) return;
    const { mark } = this.open;
    this.open = undefined;
    this.tell({ type: 'mark', mark });
    this.syncTo(mark);
  }

  private syncTo(mark: number): void {
    if (this.rounds.length === 0) return;
    const { placement } = this;
    const synced = (): void => {
      if (placement !== this.placement) return;
      this.syncedMark = mark;
      this.advance();
    };
    if (this.copy.durable) this.parts.resources.afterSync(synced, this.copy.key);
    else synced();
  }

  private advance(): void {
    for (
      let round = this.rounds.at(0);
      round !== undefined && this.isStored(round);
      round = this.rounds.at(0)
    ) {
      this.rounds.shift();
      for (const done of round.done) done();
    }
  }

  private isStored({ mark, puts }: Round): boolean {
    return (
      !this.stopped &&
      mark <= this.syncedMark &&
      this.everyStandby(
        ({ stored }) => stored !== undefined && stored.mark >= mark && countsFor(stored, this.placement),
      ) &&
      this.host.hasEnoughHolders(puts.length > 0)
    );
  }

  private everyStandby(test: (acks: Acks) => boolean): boolean {
    const { self, mesh } = this.parts;
    return this.placement.holders.every((holder) => {
      if (holder === self) return true;
      const acks = this.acks.get(holder);
      return acks !== undefined && acks.boot === mesh.member(holder)?.boot && test(acks);
    });
  }

  private disconnect(standby: BrokerId): void {
    this.links.get(standby)?.flow.close();
    this.links.get(standby)?.timer?.cancel();
    this.links.delete(standby);
  }

  private connect(standby: BrokerId): void {
    const { flows, mesh } = this.parts;
    if (!mesh.reachable(standby)) return;
    const flow = flows.open(
      standby,
      { type: 'hold', key: this.copy.key, placement: this.placement },
      {
        onOp: (op) => this.receive(standby, link, op),
        onClose: () => this.restart(standby),
      },
    );
    const link: Link = { flow, isFar: mesh.isFar(standby), started: false };
    this.links.set(standby, link);
  }

  private receive(standby: BrokerId, link: Link, op: Op): void {
    if (op.type === 'stored') {
      this.acksOf(standby).stored = op;
      this.advance();
    } else if (op.type === 'whole') {
      this.acksOf(standby).whole = op;
      this.host.caughtUp(standby);
      for (const done of this.awaitingWhole.splice(0)) this.whenWhole(done);
    } else if (op.type === 'summary') {
      this.host.summarised(standby, op);
      if (!this.stopped) this.start(link, op);
    } else if (op.type === 'stalled') {
      this.parts.placer.avoid(standby);
    }
  }

  private acksOf(standby: BrokerId): Acks {
    const boot = this.parts.mesh.member(standby)?.boot;
    const known = this.acks.get(standby);
    const acks = known !== undefined && known.boot === boot ? known : { boot };
    this.acks.set(standby, acks);
    return acks;
  }

  /** Brings a standby up to date: unconfirmed messages at once, and a list of the backlog to fetch at its own pace. */
  private start(link: Link, summary: OpOf<'summary'>): void {
    const { flow } = link;
    const { copy } = this;
    link.started = true;
    flow.send({ type: 'settle', ids: copy.settled.without(summary.settled) });
    flow.send({ type: 'clientBrokers', brokers: this.host.clientBrokers() });
    const replayed = new IdSet();
    for (const round of this.rounds) {
      for (const put of round.puts) {
        replayed.add(put.source, put.counter);
        flow.send(put);
      }
      if (round !== this.open) flow.send({ type: 'mark', mark: round.mark });
    }
    const copied = this.copiesAll ? copy.held : copy.persistentIds();
    const lacked = copied.without(summary.held, replayed);
    if (!link.isFar) return flow.send({ type: 'lacks', ids: lacked });
    link.spared = lacked.without(this.keptElsewhere);
    const waitMs = link.spared.size === 0 ? 0 : this.host.farBacklogWaitMs();
    if (waitMs === 0) this.endSparing(link);
    else if (waitMs < Infinity) link.timer = this.parts.scheduler.after(waitMs, () => this.endSparing(link));
  }

  private endSparing(link: Link): void {
    link.timer?.cancel();
    if (link.spared !== undefined) link.flow.send({ type: 'lacks', ids: link.spared });
    link.spared = undefined;
  }

  private closeLinks(): void {
    for (const standby of this.links.keys()) this.disconnect(standby);
    for (const done of this.awaitingWhole.splice(0)) this.whenWhole(done);
  }
}
