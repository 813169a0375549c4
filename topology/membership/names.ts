/**
 * Keeps the names of running brokers apart. Two with one name can't be kept from meeting: they may have joined
 * separate islands, which must merge. So the one that has run for the shorter time adds part of its id to its name.
 * A broker that is down holds no name, and so a box that is rebuilt can have its old one.
 */
import { type Runtime, schema, type Timer } from '../../runtime/index.ts';
import type { Directory } from './directory.ts';
import { type BrokerId, type Member, type Mesh, Service } from '../mesh.ts';

/** A namesake that closes the lane this often without answering runs an older version, which can't give way. */
const MAX_ASKS = 3;
const RETRY_MS = 200;
const LONGEST_NAME = 64;
const SUFFIX_LENGTH = 4;

/** The one frame of a lane of the service `names`, which the broker that was asked sends. */
const claim = schema.struct({ name: schema.text, uptimeMs: schema.uint });

/** The name that a broker goes by when another has the one that it wants. */
export function alternativeName(name: string, id: BrokerId): string {
  return `${name.slice(0, LONGEST_NAME - SUFFIX_LENGTH - 1)}-${id.slice(-SUFFIX_LENGTH).toLowerCase()}`;
}

/** A broker that has given way starts under its alternative name, until the other is forgotten or renamed. */
export function nameAtStart({ id, name }: Member, remembered: Directory): string {
  const alternative = alternativeName(name, id);
  const gaveWay = remembered.get(id)?.member.name === alternative;
  return gaveWay && remembered.members().some((other) => other.name === name) ? alternative : name;
}

export class NameArbiter {
  /** How often each namesake has been asked, by boot id. */
  private readonly asks = new Map<number, number>();
  private readonly retries = new Set<Timer>();
  private readonly startMs: number;
  /** The uptime that this broker claims. It is frozen during a dispute, so that both brokers compare the same numbers. */
  private claimedMs: number | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly mesh: Mesh,
    private readonly rename: (name: string) => void,
  ) {
    this.startMs = runtime.clock.now();
    mesh.changed.on(() => this.review());
    mesh.listen(Service.names, (lane) => {
      runtime.clock.defer(() => {
        lane.send(schema.encode(claim, { name: mesh.self.name, uptimeMs: this.uptimeMs() }));
        lane.close();
      });
      return { onFrame() {}, onDrain() {}, onClose() {} };
    });
  }

  stop(): void {
    for (const timer of this.retries) timer.cancel();
  }

  private namesakes(): Member[] {
    const { mesh } = this;
    const { self } = mesh;
    return mesh
      .members()
      .filter(({ id, name }) => name === self.name && id !== self.id && mesh.reachable(id));
  }

  private uptimeMs(): number {
    this.claimedMs ??= Math.round(this.runtime.clock.now() - this.startMs);
    return this.claimedMs;
  }

  private review(): void {
    const namesakes = this.namesakes();
    if (namesakes.length === 0 && this.asks.size > 0) this.claimedMs = undefined;
    for (const boot of this.asks.keys())
      if (!namesakes.some((each) => each.boot === boot)) this.asks.delete(boot);
    for (const namesake of namesakes) if (!this.asks.has(namesake.boot)) this.ask(namesake);
  }

  private isNamesake({ boot }: Member): boolean {
    return this.namesakes().some((each) => each.boot === boot);
  }

  private ask(other: Member): void {
    const asks = (this.asks.get(other.boot) ?? 0) + 1;
    this.asks.set(other.boot, asks);
    const ownMs = this.uptimeMs();
    const lane = this.mesh.open(other.id, Service.names, 'control', {
      onFrame: (frame) => {
        const { name, uptimeMs } = schema.decode(claim, frame);
        lane.close();
        const { self } = this.mesh;
        if (name === self.name && (uptimeMs > ownMs || (uptimeMs === ownMs && other.id < self.id)))
          this.giveWay(other);
      },
      onDrain() {},
      onClose: () => {
        if (asks >= MAX_ASKS) return this.giveWay(other);
        const timer = this.runtime.clock.after(RETRY_MS, () => {
          this.retries.delete(timer);
          if (this.isNamesake(other)) this.ask(other);
        });
        this.retries.add(timer);
      },
    });
  }

  private giveWay(other: Member): void {
    if (!this.isNamesake(other)) return;
    const { id, name } = this.mesh.self;
    const alternative = alternativeName(name, id);
    this.runtime.log.warn(
      { wanted: name, name: alternative, peer: other.id },
      "another running broker has this broker's name, so this one goes by another: give it its own with --name",
    );
    this.rename(alternative);
  }
}
