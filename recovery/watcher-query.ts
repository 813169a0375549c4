import type { Clock } from '../runtime/index.ts';
import type { BrokerId, Mesh } from '../topology/index.ts';
import type { Messenger } from './messenger.ts';
import type { WillHead } from './messages.ts';

/** However many operators look, the brokers are asked at most this often. */
const FRESH_MS = 2000;
const TIMEOUT_MS = 300;

/** How a broker has arranged to be recovered. */
export type Watch = Pick<WillHead, 'mode' | 'watchers'>;

/** Asks every near broker for its mode and watchers, to show operators. Only a broker and its watchers know those. */
export class WatcherQuery {
  private readonly answers = new Map<BrokerId, Watch>();
  private readonly awaited = new Set<BrokerId>();
  private round: { readonly atMs: number; readonly over: Promise<void> } | undefined;
  private finish: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly mesh: Mesh,
    private readonly messenger: Messenger,
    own: () => Watch,
  ) {
    messenger.received.on(({ from, message }) => {
      if (message.type === 'askWatch') messenger.send(from, { type: 'watch', watch: own() });
      if (message.type !== 'watch') return;
      this.answers.set(from, message.watch);
      this.awaited.delete(from);
      if (this.awaited.size === 0) this.finish?.();
    });
  }

  /** A broker that doesn't answer in time keeps its last answer, if it ever gave one. */
  async take(): Promise<ReadonlyMap<BrokerId, Watch>> {
    const atMs = this.clock.now();
    if (this.round === undefined || atMs - this.round.atMs >= FRESH_MS)
      this.round = { atMs, over: this.ask() };
    await this.round.over;
    return this.answers;
  }

  private ask(): Promise<void> {
    for (const id of this.answers.keys()) if (this.mesh.member(id) === undefined) this.answers.delete(id);
    this.awaited.clear();
    for (const { id } of this.mesh.members())
      if (this.mesh.reachable(id) && !this.mesh.isFar(id)) this.awaited.add(id);
    for (const id of this.awaited) this.messenger.send(id, { type: 'askWatch' });
    return new Promise((resolve) => {
      const timer = this.clock.after(TIMEOUT_MS, resolve);
      this.finish = () => {
        timer.cancel();
        resolve();
      };
    });
  }
}
