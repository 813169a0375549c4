/**
 * A simulated network of TCP-like connections. Its faults: delay, jitter and limited bandwidth; silent
 * cuts, both ways or one; refused dials; unplugged addresses. Nothing is lost or reordered within a
 * connection: a cut holds bytes back, and they follow at TCP's next retransmission after it heals.
 */
import { type Random, Signal } from '../../runtime/index.ts';
import {
  type BrokerId,
  type Connection,
  type Dial,
  type Discovery,
  OwnIdentityError,
  SEGMENT_BYTES,
  type Transport,
  wireBytes,
} from '../../topology/index.ts';
import type { SimProcess } from './process.ts';
import type { Scheduler } from './scheduler.ts';
import { type Host, SimSocket, type Traffic, type Transmitter } from './socket.ts';

/** A link on a local network. */
export const LAN_LINK = { delayMs: 0.5, jitterMs: 0.2 };
const FIRST_RETRANSMIT_MS = 200;
const FIRST_SYN_RETRY_MS = 1000;
const LAST_SYN_RETRY_MS = 32_000;
/** Segments that follow each other more closely are shown as one, which saves events. */
const SHORTEST_PART_MS = 100;

/** For one direction. Each write takes `delayMs`, give or take up to `jitterMs`. */
export interface LinkQuality {
  readonly delayMs: number;
  readonly jitterMs?: number;
  readonly bytesPerSecond?: number;
  /** Set between sites: all connections that go this way share its bandwidth, and pay for their packets' headers. */
  readonly uplink?: Uplink;
}

/** One direction of the network between two sites. */
export interface Uplink {
  busyUntilMs: number;
  /** What it has carried, with headers and with the bare acknowledgements that came back. */
  bytes: number;
}

/** Ethernet, IPv4 and TCP. */
const BARE_SEGMENT_BYTES = 66;

/** The state of one direction between two brokers. */
interface Direction {
  quality?: LinkQuality;
  cut: boolean;
  refused: boolean;
  busyUntilMs: number;
}

/** Faults are set by broker id, so they outlast restarts. */
export class SimNetwork {
  /** The quality of the directions that `setLink` hasn't set. */
  quality: (from: BrokerId, to: BrokerId) => LinkQuality = () => LAN_LINK;
  private readonly listeners = new Map<string, Host>();
  private readonly directions = new Map<string, Direction>();
  private readonly counters = new Map<BrokerId, Traffic>();
  private readonly isolated = new Set<BrokerId>();
  private readonly unplugged = new Set<string>();
  private readonly firewalled = new Map<BrokerId, readonly BrokerId[]>();
  private readonly stalled = new Set<{ isCut(): boolean; sinceMs: number; retry(): void }>();

  constructor(
    private readonly scheduler: Scheduler,
    private readonly random: Random,
  ) {}

  /** A broker's transport for one run. A later run may have other addresses, or none. */
  transport(process: SimProcess, id: BrokerId, address: string | readonly string[]): Transport {
    const addresses = typeof address === 'string' ? [address] : address;
    const signals = { accepted: new Signal<Connection>(), discovered: new Signal<Discovery>() };
    const host: Host = { id, process, addresses, sockets: new Set(), stopped: false, ...signals };
    for (const each of addresses) this.listeners.set(each, host);
    const stop = (): void => {
      host.stopped = true;
      for (const socket of host.sockets) socket.close();
    };
    process.killed.on(stop);
    return {
      id,
      addresses,
      ...signals,
      dial: (target, done, onAnswer) => this.dial(host, target, done, onAnswer),
      stop: () => Promise.resolve(stop()),
    };
  }

  setLink(a: BrokerId, b: BrokerId, quality: LinkQuality): void {
    this.direction(a, b).quality = this.direction(b, a).quality = quality;
  }

  cut(a: BrokerId, b: BrokerId): void {
    this.cutOneWay(a, b);
    this.cutOneWay(b, a);
  }

  cutOneWay(from: BrokerId, to: BrokerId): void {
    this.direction(from, to).cut = true;
  }

  /** Undoes `setLink`. */
  resetLink(a: BrokerId, b: BrokerId): void {
    delete this.direction(a, b).quality;
    delete this.direction(b, a).quality;
  }

  /** Cuts a broker off from all others. Followed by a kill, this is a power failure, as no close reaches its peers. */
  isolate(id: BrokerId): void {
    this.isolated.add(id);
  }

  /** Silences the connections that were dialled to this address, as when one of several networks fails. */
  unplug(address: string): void {
    this.unplugged.add(address);
  }

  /** Dials in this direction fail at once. Connections that exist stay. */
  refuse(from: BrokerId, to: BrokerId): void {
    this.direction(from, to).refused = true;
  }

  /** Dials to this broker get no answer, as behind NAT, unless they come from `insiders`. No healing undoes it. */
  dialOutOnly(id: BrokerId, insiders: readonly BrokerId[] = []): void {
    this.firewalled.set(id, insiders);
  }

  /** Ends the cuts and refusals between two brokers. */
  heal(a: BrokerId, b: BrokerId): void {
    for (const direction of [this.direction(a, b), this.direction(b, a)])
      direction.cut = direction.refused = false;
    this.retransmit();
  }

  /** Ends every cut, refusal, isolation and unplugging. */
  healAll(): void {
    for (const direction of this.directions.values()) direction.cut = direction.refused = false;
    this.isolated.clear();
    this.unplugged.clear();
    this.retransmit();
  }

  /** Has every broker discover the one at this address, as by mDNS. */
  announce(address: string): void {
    const host = this.listeners.get(address);
    for (const other of new Set(this.listeners.values())) {
      if (host === undefined || other === host || other.stopped) continue;
      other.process.defer(() => other.discovered.emit({ id: host.id, addresses: host.addresses }));
    }
  }

  /** Counts over all runs of the broker, without the headers of TCP, Noise and yamux. */
  traffic(id: BrokerId): Traffic {
    const traffic = this.counters.get(id) ?? { sentBytes: 0, receivedBytes: 0 };
    this.counters.set(id, traffic);
    return traffic;
  }

  private direction(from: BrokerId, to: BrokerId): Direction {
    const key = `${from}\0${to}`;
    const direction = this.directions.get(key) ?? { cut: false, refused: false, busyUntilMs: 0 };
    this.directions.set(key, direction);
    return direction;
  }

  private retransmit(): void {
    for (const stall of this.stalled) {
      if (stall.isCut()) continue;
      this.stalled.delete(stall);
      const stalledMs = this.scheduler.now() - stall.sinceMs;
      const tries = Math.floor(Math.log2(stalledMs / FIRST_RETRANSMIT_MS + 1)) + 1;
      this.scheduler.after(FIRST_RETRANSMIT_MS * (2 ** tries - 1) - stalledMs, () => stall.retry());
    }
  }

  private wire(from: BrokerId, to: BrokerId, address: string): Transmitter {
    const direction = this.direction(from, to);
    const isCut = (): boolean =>
      direction.cut || this.isolated.has(from) || this.isolated.has(to) || this.unplugged.has(address);
    return {
      traffic: this.traffic(from),
      isCut,
      whenHealed: (retry) => this.stalled.add({ isCut, sinceMs: this.scheduler.now(), retry }),
      carry: (bytes, notBeforeMs, arrive, arriveInPart) => {
        const {
          delayMs,
          jitterMs = 0,
          bytesPerSecond = Infinity,
          uplink,
        } = direction.quality ?? this.quality(from, to);
        const nowMs = this.scheduler.now();
        const medium = uplink ?? direction;
        const costBytes = uplink === undefined ? bytes : bytes === 0 ? BARE_SEGMENT_BYTES : wireBytes(bytes);
        medium.busyUntilMs = Math.max(medium.busyUntilMs, nowMs) + (costBytes * 1000) / bytesPerSecond;
        if (uplink !== undefined) uplink.bytes += costBytes + (bytes === 0 ? 0 : BARE_SEGMENT_BYTES);
        const travelMs = Math.max(0, delayMs + jitterMs * (2 * this.random.float() - 1));
        const arrivalMs = Math.max(medium.busyUntilMs + travelMs, notBeforeMs);
        const stepMs = Math.max((1000 * SEGMENT_BYTES) / bytesPerSecond, SHORTEST_PART_MS);
        for (
          let earlyMs = stepMs;
          arriveInPart && earlyMs < (1000 * bytes) / bytesPerSecond;
          earlyMs += stepMs
        )
          this.scheduler.after(arrivalMs - earlyMs - nowMs, arriveInPart);
        this.scheduler.after(arrivalMs - nowMs, arrive);
        return arrivalMs;
      },
    };
  }

  private dial(
    from: Host,
    address: string,
    done: (result: Connection | Error) => void,
    onAnswer?: () => void,
  ): Dial {
    let cancelled = false;
    const finish = (result: Connection | Error): void => {
      if (!cancelled && !from.stopped) done(result);
      else if (!(result instanceof Error)) result.close();
    };
    const syn = (retryMs: number): void => {
      const to = this.listeners.get(address);
      if (to === undefined) return finish(new Error(`nothing listens on ${address}`));
      const [out, back] = [this.wire(from.id, to.id, address), this.wire(to.id, from.id, address)];
      if (!out.isCut() && !back.isCut() && this.firewalled.get(to.id)?.includes(from.id) !== false) {
        const connect = (): void => this.connect(from, to, [out, back], finish);
        const answer = (): void => {
          if (!to.stopped) from.process.post(() => cancelled || onAnswer?.());
          out.carry(0, 0, () => cancelled || connect());
        };
        out.carry(0, 0, () => back.carry(0, 0, answer));
      } else if (retryMs > LAST_SYN_RETRY_MS) finish(new Error(`${address} doesn't answer`));
      else timer = from.process.after(retryMs, () => syn(retryMs * 2));
    };
    let timer = from.process.after(0, () => syn(FIRST_SYN_RETRY_MS));
    return {
      cancel() {
        cancelled = true;
        timer.cancel();
      },
    };
  }

  private connect(
    from: Host,
    to: Host,
    [out, back]: [Transmitter, Transmitter],
    finish: (result: Connection | Error) => void,
  ): void {
    const fail = (error: Error): void => from.process.defer(() => finish(error));
    if (to.stopped || this.direction(from.id, to.id).refused)
      return fail(new Error('the connection was refused'));
    if (to.id === from.id) return fail(new OwnIdentityError('the peer has this id'));
    to.process.post(() => {
      if (from.stopped || to.stopped) return fail(new Error('the connection was reset'));
      const near = new SimSocket(from, to.id, out);
      const far = new SimSocket(to, from.id, back);
      near.other = far;
      far.other = near;
      far.transmit(0, () => finish(near));
      to.accepted.emit(far);
      if (far.handler === undefined) far.close();
    });
  }
}
