import type { Random, Timer } from '../../../runtime/index.ts';
import type { BrokerId, Mesh } from '../../../topology/index.ts';
import type { TaskScheduler } from '../scheduler.ts';
import type { GossipOf } from './gossip.ts';
import type { Peer } from './peer.ts';

/** A wave ends after this long, with the echoes that it has. */
const WAVE_MS = 5000;
/** The same for a wave that crosses far links. At 9.6 kbit/s, that is time for the changes of a busy site. */
const FAR_WAVE_MS = 20_000;
/** While this many of a broker's own waves are crossing far links, further flushes share the next one. */
const FAR_WAVES_AT_ONCE = 4;
/** How many waves are remembered, so that one that arrives again by another path isn't spread twice. */
const REMEMBERED = 4096;

type WaveGossip = GossipOf<'wave' | 'nearWave'>;

interface Wave {
  readonly awaited: Set<Peer>;
  readonly reached: BrokerId[];
  readonly timer: Timer;
  readonly done: (reached: BrokerId[]) => void;
}

/**
 * The echo algorithm, which implements the catalog's flushes. A wave spreads from neighbour to neighbour behind the
 * pending entries, and its echoes return behind the neighbours' entries. So when the last echo is in, every broker that
 * it reached has this one's changes, and this one has theirs. A near wave stops at far links.
 */
export class EchoWaves {
  private readonly open = new Map<number, Wave>();
  private readonly seen = new Set<number>();
  private farWaves = 0;
  private awaitingFar: (() => void)[] = [];
  private nextNear: Promise<unknown> | undefined;
  private readonly startFarSoon: () => void;

  constructor(
    private readonly mesh: Mesh,
    private readonly peers: ReadonlyMap<BrokerId, Peer>,
    private readonly scheduler: TaskScheduler,
    private readonly random: Random,
    /**
     * For a wave of tombstone collection: records the round on disk, and says whether this broker counts as reached.
     */
    private readonly recordRound: (round: number, done: (counts: boolean) => void) => void,
  ) {
    this.startFarSoon = scheduler.batch(() => this.startFar());
  }

  /** Starts a wave to every reachable broker. For a collection's `round`, it resolves with those that recorded it. */
  start(round = 0): Promise<BrokerId[]> {
    return new Promise((resolve) => this.spread({ type: 'wave', round, ...this.newWave() }, resolve));
  }

  /** The callers of one turn share a wave. */
  near(): Promise<unknown> {
    return (this.nextNear ??= new Promise((resolve) =>
      this.scheduler.soon(() => {
        this.nextNear = undefined;
        this.spread({ type: 'nearWave', ...this.newWave() }, resolve);
      }),
    ));
  }

  /** Resolves at the end of a wave to every reachable broker that starts after this call. Callers share such waves. */
  far(): Promise<void> {
    this.startFarSoon();
    return new Promise((resolve) => this.awaitingFar.push(resolve));
  }

  onWave(from: Peer, wave: WaveGossip): void {
    const echo = (reached: BrokerId[]): void => from.tell({ type: 'echo', id: wave.id, reached });
    if (this.seen.has(wave.id)) echo([]);
    else this.spread({ ...wave, covered: [...wave.covered, from.id, this.mesh.self.id] }, echo);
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

  private newWave(): Pick<WaveGossip, 'id' | 'covered'> {
    return { id: this.random.below(2 ** 53), covered: [this.mesh.self.id] };
  }

  private startFar(): void {
    if (this.farWaves >= FAR_WAVES_AT_ONCE || this.awaitingFar.length === 0) return;
    const sharing = this.awaitingFar;
    this.awaitingFar = [];
    this.farWaves++;
    this.spread({ type: 'wave', round: 0, ...this.newWave() }, () => {
      this.farWaves--;
      this.startFarSoon();
      for (const resolve of sharing) resolve();
    });
  }

  /** `covered` lists the brokers that have already been sent the wave, so that in a full mesh nobody passes it on. */
  private spread(gossip: WaveGossip, done: Wave['done']): void {
    const { mesh } = this;
    const { id, covered } = gossip;
    const isNear = gossip.type === 'nearWave';
    this.seen.add(id);
    if (this.seen.size > REMEMBERED) this.seen.delete(this.seen.values().next().value as number);
    const report = (reached: BrokerId[]): void => {
      if (isNear || gossip.round === 0) done([]);
      else this.recordRound(gossip.round, (counts) => done(counts ? [mesh.self.id, ...reached] : []));
    };
    const onward = Array.from(this.peers.values()).filter(
      (peer) => !covered.includes(peer.id) && !(isNear && mesh.isFar(peer.id)),
    );
    if (onward.length === 0) {
      report([]);
      return;
    }
    const goesFar = !isNear && mesh.members().some((each) => mesh.isFar(each.id) && mesh.reachable(each.id));
    const timer = this.scheduler.after(goesFar ? FAR_WAVE_MS : WAVE_MS, () => this.finish(id, wave));
    const wave: Wave = { awaited: new Set(onward), reached: [], timer, done: report };
    this.open.set(id, wave);
    const nowCovered = [...new Set(covered), ...onward.map((peer) => peer.id)];
    for (const peer of onward) peer.tell(this.forPeer(peer, { ...gossip, covered: nowCovered }));
  }

  private forPeer({ id: peer, knowsSites }: Peer, wave: WaveGossip): WaveGossip {
    const { mesh } = this;
    const member = mesh.member(peer);
    // Version 1 has only the wave that goes everywhere.
    if (!knowsSites) return { round: 0, ...wave, type: 'wave' };
    if (!mesh.isFar(peer)) return wave;
    // An id is long, and a broker at another site has links mostly to its own.
    const isOfUse = (id: BrokerId): boolean =>
      id !== peer && id !== mesh.self.id && mesh.member(id)?.subnet === member?.subnet;
    return { ...wave, covered: wave.covered.filter(isOfUse) };
  }

  private finish(id: number, wave: Wave): void {
    this.open.delete(id);
    wave.timer.cancel();
    wave.done(wave.reached);
  }
}
