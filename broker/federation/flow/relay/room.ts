const KIB = 1024;
/** The room that a sender assumes until it is told, and the least that it is ever given. */
const LEAST_ROOM_BYTES = 512 * KIB;
export const MOST_ROOM_BYTES = 32 * KIB * KIB;
/** What a broker offers to all its trunks together, and again to all lanes that bring it relayed flows. */
const SHARED_BYTES = 128 * KIB * KIB;
/** A flow may always have this much on its way, so that a full room holds up no small message or call. */
export const ALLOWANCE_BYTES = 4 * KIB;

/** The room that a broker offers to each of so many senders. */
export function roomFor(senders: number, windowShare: number): number {
  const bytes = Math.floor((SHARED_BYTES * windowShare) / Math.max(senders, 1));
  return Math.min(Math.max(bytes, LEAST_ROOM_BYTES), MOST_ROOM_BYTES);
}

/** What a room needs of the segments that share it. */
export interface Tenant {
  /** The boot id of the broker at the end of the flow. */
  readonly destination: number;
  readonly inFlightBytes: number;
  /** Asks the receiver to say when the ops so far have left it. */
  checkpoint(): void;
  retry(): void;
}

/**
 * The sender's account of the memory that its segments take at the next broker, like the connection window of HTTP/2.
 * A message that doesn't fit goes as an overdraft. There is at most one for each destination, so that a large message
 * for a slow site holds up no other site.
 */
export class Room {
  bytes = LEAST_ROOM_BYTES;
  private usedBytes = 0;
  private overdraftBytes = 0;
  private readonly overdrawn = new Set<number>();
  private waiting = new Set<Tenant>();
  /** The segments that have sent ops since their last checkpoint, and the size of those ops. */
  private readonly unchecked = new Set<Tenant>();
  private uncheckedBytes = 0;

  resize(bytes: number): void {
    this.bytes = Math.min(Math.max(bytes, LEAST_ROOM_BYTES), MOST_ROOM_BYTES);
  }

  /** Takes room for one op. If there is none, the tenant's `retry` is called when there may be. */
  take(tenant: Tenant, bytes: number): 'taken' | 'overdrawn' | 'refused' {
    const fits = this.usedBytes + bytes <= this.bytes || tenant.inFlightBytes + bytes <= ALLOWANCE_BYTES;
    if ((!fits || bytes > this.bytes / 4) && this.mayOverdraw(tenant, bytes)) {
      this.overdrawn.add(tenant.destination);
      this.overdraftBytes += bytes;
      return 'overdrawn';
    }
    if (fits) {
      this.usedBytes += bytes;
      return 'taken';
    }
    this.waiting.add(tenant);
    this.checkpointAll();
    return 'refused';
  }

  /** Notes that an op has been sent. The receiver reports only when asked, so the room asks before it fills. */
  sent(tenant: Tenant, bytes: number): void {
    this.unchecked.add(tenant);
    this.uncheckedBytes += bytes;
    if (this.uncheckedBytes >= this.bytes / 8) this.checkpointAll();
  }

  checked(tenant: Tenant, bytes: number): void {
    this.unchecked.delete(tenant);
    this.uncheckedBytes -= bytes;
  }

  /** Gives back `bytes`, of which `overdraftBytes` were the tenant's overdraft. */
  free(tenant: Tenant, bytes: number, overdraftBytes: number): void {
    this.usedBytes -= bytes - overdraftBytes;
    this.overdraftBytes -= overdraftBytes;
    if (overdraftBytes > 0) this.overdrawn.delete(tenant.destination);
    if (this.waiting.size === 0) return;
    const { waiting } = this;
    this.waiting = new Set();
    for (const each of waiting) each.retry();
  }

  private mayOverdraw({ destination }: Tenant, bytes: number): boolean {
    if (this.overdrawn.size === 0) return true;
    return !this.overdrawn.has(destination) && this.overdraftBytes + bytes <= 2 * this.bytes;
  }

  private checkpointAll(): void {
    for (const tenant of this.unchecked) tenant.checkpoint();
  }
}
