import type { BrokerId } from '../mesh.ts';
import type { Discovery } from '../transport.ts';

const DISCOVERY_LIFE_MS = 30_000;
const MAX_DISCOVERED = 1024;
/** The most addresses that are dialled for one broker, of those discovered and of those advertised. */
export const MAX_ADDRESSES = 16;

/** The addresses that mDNS has lately given for each broker. Each of its networks gives its own. */
export class Discoveries {
  private readonly untilMs = new Map<BrokerId, Map<string, number>>();

  ids(): BrokerId[] {
    return [...this.untilMs.keys()];
  }

  addressesOf(id: BrokerId): string[] {
    return [...(this.untilMs.get(id)?.keys() ?? [])];
  }

  /** Returns whether the broker is new here. */
  add({ id, addresses }: Discovery, nowMs: number): boolean {
    const before = this.untilMs.get(id);
    if (before === undefined && this.untilMs.size >= MAX_DISCOVERED) return false;
    const earlier = [...(before ?? [])].filter(([address]) => !addresses.includes(address));
    const latest = addresses.map((address): [string, number] => [address, nowMs + DISCOVERY_LIFE_MS]);
    this.untilMs.set(id, new Map([...latest, ...earlier].slice(0, MAX_ADDRESSES)));
    return before === undefined;
  }

  expire(nowMs: number): void {
    for (const [id, addresses] of this.untilMs) {
      for (const [address, untilMs] of addresses) if (untilMs < nowMs) addresses.delete(address);
      if (addresses.size === 0) this.untilMs.delete(id);
    }
  }
}
