/**
 * A temporary queue is an exclusive one with a server-made name. That name is never declared again, and its owner can
 * always say that it is gone. So its tombstone needn't reach everyone, and is dropped by age without any message.
 */
import { knowsSites, type Mesh } from '../../../topology/index.ts';
import type { Message } from '../../model/index.ts';
import { REPLY_QUEUE_PREFIX, SERVER_MADE_PREFIX } from '../definitions.ts';
import type { TaskScheduler } from '../scheduler.ts';
import { type Entry, Kind, partsOf, Tier } from './entry.ts';

/** A tombstone is dropped after one to two of these. */
const KEEP_MS = 5 * 60_000;

const nameIn = (key: string): string => partsOf(key)[1] as string;

export function isReplyQueueKey(key: string): boolean {
  return key.includes(REPLY_QUEUE_PREFIX);
}

export function isTemporary({ key, tier }: Entry): boolean {
  if (tier !== Tier.exclusive || !key.startsWith(Kind.queue)) return false;
  const name = nameIn(key);
  return name.startsWith(SERVER_MADE_PREFIX) || name.startsWith(REPLY_QUEUE_PREFIX);
}

export function isTemporaryTombstone(entry: Entry): boolean {
  return !entry.live && isTemporary(entry);
}

/** Whether a message may ask for its reply at a temporary queue. Names are plain text in either protocol's encoding. */
export function namesTemporaryQueue({ properties }: Message): boolean {
  return properties.includes(SERVER_MADE_PREFIX) || properties.includes(REPLY_QUEUE_PREFIX);
}

export class TemporaryTombstones {
  private older: string[] = [];
  private newer: string[] = [];

  constructor(
    private readonly mesh: Mesh,
    private readonly scheduler: TaskScheduler,
    private readonly drop: (key: string) => void,
  ) {}

  add(key: string): void {
    if (this.newer.push(key) === 1 && this.older.length === 0)
      this.scheduler.after(KEEP_MS, () => this.age());
  }

  private age(): void {
    // An owner of version 1 doesn't delete a queue again that comes back. The `Collector` takes the tombstones then.
    if (this.mesh.members().every(knowsSites)) for (const key of this.older) this.drop(key);
    [this.older, this.newer] = [this.newer, []];
    if (this.older.length > 0) this.scheduler.after(KEEP_MS, () => this.age());
  }
}
