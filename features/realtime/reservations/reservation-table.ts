import { type Clock, Signal } from '../../../runtime/index.ts';
import { type BrokerId, type Lane, type LaneHandler, type Mesh, Service } from '../../../topology/index.ts';
import { type Load, objectionTo } from '../admission/index.ts';
import type { Entry, Figures, Message, MessageOf } from './messages.ts';
import { Talk } from './talk.ts';

/** All that one subscribers' broker has said. */
interface Account {
  readonly talk: Talk;
  readonly entries: Map<number, Entry>;
  readonly holds: Map<number, Load>;
}

export interface Booked extends Entry {
  readonly subscriber: BrokerId;
}

export const loadOf = ({ contract, footprint }: Entry): Load => ({ periodMs: contract.periodMs, footprint });

/**
 * Every subscription with a contract on the brokers that this one reaches, itself included. It has the last word
 * on its own resources and on the links that leave it. Nothing is stored: a subscription ends with its broker.
 */
export class Books {
  /** Fires before the change is answered. */
  readonly changed = new Signal();
  private readonly accounts = new Map<BrokerId, Account>();

  constructor(
    private readonly clock: Clock,
    private readonly mesh: Mesh,
  ) {
    mesh.listen(Service.reservations, (lane) => this.open(lane));
  }

  all(): Booked[] {
    return [...this.accounts].flatMap(([subscriber, { entries }]) =>
      Array.from(entries.values(), (entry) => ({ ...entry, subscriber })),
    );
  }

  /** By subscribers' broker. One that doesn't answer is left out. */
  async figures(): Promise<Map<BrokerId, readonly Figures[]>> {
    const asked = Array.from(this.accounts, async ([subscriber, { talk }]) => {
      const reply = await talk.ask((call) => ({ type: 'askFigures', call }));
      return [subscriber, reply?.type === 'figures' ? reply.figures : []] as const;
    });
    return new Map(await Promise.all(asked));
  }

  stop(): void {
    for (const { talk } of this.accounts.values()) talk.close();
    this.accounts.clear();
    this.changed.emit();
  }

  private open(lane: Lane): LaneHandler {
    const onClose = (): void => {
      if (this.accounts.get(lane.peer) === account) this.accounts.delete(lane.peer);
      this.changed.emit();
    };
    const onMessage = (message: Message): void => this.take(account, message);
    const talk = new Talk(this.clock, this.mesh, () => lane, { onMessage, onClose });
    const account: Account = { talk, entries: new Map(), holds: new Map() };
    this.accounts.get(lane.peer)?.talk.close();
    this.accounts.set(lane.peer, account);
    return talk;
  }

  private take(account: Account, message: Message): void {
    const { entries, holds, talk } = account;
    if (message.type === 'prepare') return this.vote(account, message);
    if (message.type === 'abort') return void holds.delete(message.id);
    if (message.type === 'commit') {
      entries.set(message.entry.id, message.entry);
      holds.delete(message.entry.id);
    } else if (message.type === 'release') {
      entries.delete(message.id);
      holds.delete(message.id);
    } else return;
    this.changed.emit();
    if (message.call > 0)
      talk.tell({ type: 'answer', call: message.call, objection: undefined, contested: false });
  }

  private vote(asking: Account, load: MessageOf<'prepare'>): void {
    const granted: Load[] = [];
    const held: Load[] = [];
    for (const account of this.accounts.values()) {
      const isOther = (id: number): boolean => account !== asking || id !== load.id;
      for (const [id, hold] of account.holds) if (isOther(id)) held.push(hold);
      for (const [id, entry] of account.entries)
        if (entry.guaranteed && isOther(id) && !account.holds.has(id)) granted.push(loadOf(entry));
    }
    const { mesh } = this;
    const objection = objectionTo(mesh, load, [...granted, ...held], mesh.self.id);
    if (objection === undefined) asking.holds.set(load.id, load);
    const contested = objection !== undefined && objectionTo(mesh, load, granted, mesh.self.id) === undefined;
    asking.talk.tell({ type: 'answer', call: load.call, objection, contested });
  }
}
