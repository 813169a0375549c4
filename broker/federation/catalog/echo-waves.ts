import type { Random, Timer } from '../../../runtime/index.ts';
import type { BrokerId } from '../../../topology/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import type { Peer } from './peer.ts';

/** A wave ends after this long, with the echoes that it has. */
const WAVE_MS = 5000;
/** How many waves are remembered, so that one that arrives again by another path isn't spread twice. */
const REMEMBERED = 4096;

interface Wave {
  readonly awaited: Set<Peer>;
  readonly reached: BrokerId[];
  readonly timer: Timer;
  readonly done: (reached: BrokerId[]) => void;
}

/**
 * The echo algorithm, which implements the catalog's flush. A wave spreads from neighbour to neighbour behind the
 * pending entries, and its echoes return behind the neighbours' entries. So when the last echo is in, every reachable
 * broker has this one's changes, and this one has theirs.
 */
export class EchoWaves {
  private readonly open = new Map<number, Wave>();
  private readonly seen = new Set<number>();

  constructor(
    private readonly self: BrokerId,
    private readonly peers: ReadonlyMap<BrokerId, Peer>,
    private readonly scheduler: TaskScheduler,
    private readonly random: Random,
    /**
     * For a wave of tombstone collection: records the round on disk, and says whether this broker counts as reached.
     */
    private readonly recordRound: (round: number, done: (counts: boolean) => void) => void,
  ) {}

  /** Starts a wave. For a collection's `round`, it resolves with the brokers that recorded that round. */
  start(round = 0): Promise<BrokerId[]> {
    return new Promise((resolve) => this.spread(this.random.below(2 ** 53), round, [this.self], resolve));
  }

  onWave(from: Peer, id: number, round: number, covered: readonly BrokerId[]): void {
    const echo = (reached: BrokerId[]): void => from.tell({ type: 'echo', id, reached });
    if (this.seen.has(id)) echo([]);
    else this.spread(id, round, covered, echo);
  }

  onEcho(from: Peer, id: number, reached: readonly BrokerId[]): void {
    const wave = this.open.get(id);
    if (wave?.awaited.delete(from) !== true) return;
    wave.reached.push(...reached);
    if (wave.awaited.size === 0) this.finish(id, wave);
  }

  onGone(peer: Peer): void {
    for (const id of this.open.keys()) this.onEcho(peer, id, []);
  }

  /** Whether a wave is waiting for this peer's echo. */
  awaits(peer: Peer): boolean {
    return Array.from(this.open.values()).some((wave) => wave.awaited.has(peer));
  }

  /** `covered` lists the brokers that have already been sent the wave, so that in a full mesh nobody passes it on. */
  private spread(id: number, round: number, covered: readonly BrokerId[], done: Wave['done']): void {
    this.seen.add(id);
    if (this.seen.size > REMEMBERED) this.seen.delete(this.seen.values().next().value as number);
    const report = (reached: BrokerId[]): void => {
      if (round === 0) done([]);
      else this.recordRound(round, (counts) => done(counts ? [this.self, ...reached] : []));
    };
    const onward = Array.from(this.peers.values()).filter((peer) => !covered.includes(peer.id));
    if (onward.length === 0) {
      report([]);
      return;
    }
    const timer = this.scheduler.after(WAVE_MS, () => this.finish(id, wave));
    const wave: Wave = { awaited: new Set(onward), reached: [], timer, done: report };
    this.open.set(id, wave);
    const nowCovered = [...covered, ...onward.map((peer) => peer.id)];
    for (const peer of onward) peer.tell({ type: 'wave', id, round, covered: nowCovered });
  }

  private finish(id: number, wave: Wave): void {
    this.open.delete(id);
    wave.timer.cancel();
    wave.done(wave.reached);
  }
}
