import { messageOf, type Runtime, Signal, schema, sleep, type Timer } from '../../runtime/index.ts';
import { type BrokerId, type KeyedTopology, type LaneHandler, Service } from '../../topology/index.ts';
import { type Authority, adopting, afterShutOuts, authorityCodec, merged } from './authority.ts';
import { inForce, inForceOrNew, type StoredAuthority, saveAuthority } from './files.ts';

/** A write that failed, as on a full disk, is tried again after so long. */
const SAVE_AGAIN_MS = 60_000;
const WAIT_FOR_PEERS_MS = 2000;
const POLL_MS = 20;
const SILENT: LaneHandler = { onFrame() {}, onDrain() {}, onClose() {} };

function encoded(authority: Authority): Buffer {
  return schema.encode(authorityCodec, authority);
}

/**
 * This broker's copy of the federation's authority, which it saves on disk and merges with the other brokers' copies.
 * It sends its copy, as the one frame of a lane, to each broker that it finds, and to all after a change. Of the far
 * brokers only its neighbours get it, and pass it on. A broker that serves no TLS takes part too.
 */
export class AuthorityReplica {
  readonly changed = new Signal();
  private authority: Authority | undefined;
  private saving: Promise<void> = Promise.resolve();
  private following: Promise<unknown> = Promise.resolve();
  private retry: Timer | undefined;
  private stopped = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly topology: KeyedTopology,
    private readonly directory: string,
    private readonly kept: StoredAuthority | undefined,
  ) {
    const onFrame = (frame: Buffer): void => this.receive(schema.decode(authorityCodec, frame));
    topology.listen(Service.authority, () => ({ ...SILENT, onFrame }));
    topology.found.on((id) => this.sendTo(id));
    topology.keys.changed.on(() => this.authority && this.put(this.authority));
    const own = inForce(kept, topology.keys.ring);
    if (own !== undefined) this.put(own);
  }

  /** The authority in force. A broker that has none makes one, which gives way to any older one that it meets. */
  get(): Authority {
    return this.authority ?? this.put(inForceOrNew(this.kept, this.topology.keys.ring));
  }

  /** Waits briefly for another broker's authority. One made here needlessly would stay in the certificate chain. */
  async heardFromOthers(): Promise<void> {
    const { topology, runtime } = this;
    const untilMs = runtime.clock.now() + WAIT_FOR_PEERS_MS;
    const mayHear = (): boolean => !topology.steady || topology.neighbours().length > 0;
    while (this.authority === undefined && mayHear() && runtime.clock.now() < untilMs)
      await sleep(runtime.clock, POLL_MS);
  }

  /** Makes `settled` also wait for work that a change has caused, such as a new certificate. It must not reject. */
  waitFor(work: Promise<void>): void {
    this.following = work;
  }

  /** Resolves once the authority is on disk, and the broker's certificate is from it. */
  async settled(): Promise<void> {
    await Promise.all([this.saving, this.following]);
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await this.saving;
    this.retry?.cancel();
  }

  private receive(theirs: Authority): void {
    const { authority, kept } = this;
    this.put(authority === undefined ? adopting(theirs, kept?.authority) : merged(authority, theirs));
  }

  private put(given: Authority): Authority {
    const [before, authority] = [this.authority, afterShutOuts(given, this.topology.keys.ring)];
    this.authority = authority;
    if (this.stopped) return authority;
    this.save();
    if (before !== undefined && encoded(before).equals(encoded(authority))) return authority;
    if (before?.secrets[0].equals(authority.secrets[0]) === false)
      this.runtime.log.info({}, 'the certificate authority was replaced: oigy ca prints the new one');
    for (const { id } of this.topology.members()) this.sendTo(id);
    this.changed.emit();
    return authority;
  }

  private sendTo(id: BrokerId): void {
    const { topology, authority } = this;
    if (authority === undefined || id === topology.self.id || !topology.reachable(id)) return;
    if (topology.isFar(id) && !topology.neighbours().includes(id)) return;
    const lane = topology.open(id, Service.authority, 'live', SILENT);
    lane.send(encoded(authority));
    lane.close();
  }

  private save(): void {
    const { runtime, topology, directory } = this;
    this.saving = this.saving
      .then(() => saveAuthority(directory, this.get(), topology.keys.ring))
      .catch((error: unknown) => {
        runtime.log.error({ cause: messageOf(error) }, "the certificate authority can't be saved");
        this.retry?.cancel();
        this.retry = runtime.clock.after(SAVE_AGAIN_MS, () => this.save());
      });
  }
}
