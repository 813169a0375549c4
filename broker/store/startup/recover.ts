/** Makes a data directory fit for writing. What a crash left is tidied, and damage is reported and skipped. */
import type { Runtime } from '../../../runtime/index.ts';
import {
  CHECKPOINT_NAMES,
  DAMAGED_SUFFIX,
  decodeFileHeader,
  encodeCheckpoint,
  findFrames,
  MIRROR_NAME,
  Segment,
  segmentName,
  segmentNumbers,
  soundUpTo,
  UNFINISHED_SUFFIX,
  writeCheckpoint,
} from '../log/index.ts';
import { type Disk, writeSynced } from '../disk/index.ts';
import type { JournalReplay } from './replay.ts';
import type { MessageLocator } from '../memory/index.ts';
import { type DirectoryScan, FileReader } from './scan.ts';

export interface Recovered {
  readonly checkpointBytes: number;
  /** Something was missing or damaged, so a new checkpoint is needed that no longer refers to it. */
  readonly needsCheckpoint: boolean;
  /** Changes to the named values may be among what was lost. */
  readonly mayLackValues: boolean;
  /** The latest time on the disk. */
  readonly uptimeMs: number;
  /** The mirror is missing, or may lack a change. */
  readonly isMirrorStale: boolean;
  /** Nothing was found of an earlier store. */
  readonly isNew: boolean;
}

export class StartupRecovery {
  private readonly reader: FileReader;
  private readonly salt: number;
  /** The first segment after the checkpoint. */
  private readonly first: number;
  private needsCheckpoint: boolean;
  private mayLackValues = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly disk: Disk,
    private readonly locator: MessageLocator,
    private readonly replay: JournalReplay,
    private readonly found: DirectoryScan,
  ) {
    this.reader = new FileReader(disk);
    this.salt = found.salt ?? runtime.random.below(2 ** 32);
    this.first = found.checkpoint?.number ?? found.numbers[0] ?? 1;
    this.needsCheckpoint = !found.hasBothCheckpoints;
  }

  /** Fills the index by replaying the journal, and leaves both logs ready for writing. */
  async run(): Promise<Recovered> {
    const { checkpoint, mirror, numbers, salt } = this.found;
    // A killed process's unsynced changes are still visible. They must be synced before anything builds on them.
    await this.disk.syncDirectory();
    await this.setAsideCheckpoints();
    this.replay.begin(checkpoint, mirror);
    await this.replayOlder();
    this.replay.catchUp();
    const isNew = (salt === undefined || this.first === 1) && numbers.every((number) => this.isEmpty(number));
    const head = isNew && !this.found.hasBothCheckpoints ? await this.create() : await this.replayNewer();
    await this.removeLeftovers();
    const mirroredAtMs = mirror?.uptimeMs ?? -1;
    if (mirroredAtMs > this.replay.uptimeMs && !this.mayLackValues) this.reportCutShort();
    const uptimeMs = Math.max(this.replay.uptimeMs, mirroredAtMs);
    this.locator.uptime.resumeAt(uptimeMs);
    this.locator.journal.resume(head);
    this.locator.spill.resume(new Segment('spill', this.salt, 1));
    if (head.damaged) this.locator.journal.roll();
    return {
      checkpointBytes: checkpoint?.bytes ?? 0,
      needsCheckpoint: this.needsCheckpoint,
      mayLackValues: this.mayLackValues || (checkpoint === undefined && !isNew),
      isMirrorStale: mirroredAtMs < Math.max(this.replay.valuesChangedAtMs, checkpoint?.uptimeMs ?? 0),
      uptimeMs,
      isNew: salt === undefined,
    };
  }

  private isEmpty(number: number): boolean {
    return this.found.lengths.get(segmentName('journal', number)) === 0;
  }

  private async create(): Promise<Segment> {
    const head = await this.createSegment(this.first);
    await writeCheckpoint(this.disk, encodeCheckpoint(head, 0, [], []));
    this.needsCheckpoint = false;
    return head;
  }

  private async createSegment(number: number): Promise<Segment> {
    const segment = new Segment('journal', this.salt, number);
    await writeSynced(this.disk, segment.name, 0, []);
    await this.disk.syncDirectory();
    return segment;
  }

  private async setAsideCheckpoints(): Promise<void> {
    for (const name of this.found.damagedCheckpoints) {
      this.reportDamaged(name);
      await this.disk.rename(name, name + DAMAGED_SUFFIX);
    }
  }

  private async replayOlder(): Promise<void> {
    const present = new Set(this.found.numbers);
    for (const number of this.replay.olderSegments) {
      if (present.has(number)) await this.replaySegment(number, false);
      else this.reportMissing(number, 1);
    }
  }

  /** Returns the segment that takes new records. */
  private async replayNewer(): Promise<Segment> {
    const numbers = this.found.numbers.filter((number) => number >= this.first);
    const last = numbers.at(-1) ?? 0;
    let expected = this.first;
    for (const number of numbers) {
      if (number > expected) this.reportMissing(expected, number - expected);
      expected = number + 1;
      // The next segment is made before the last commit to this one, and stays empty until that is synced.
      const isTail = number === last || (expected === last && this.isEmpty(last));
      const { segment, ended } = await this.replaySegment(number, isTail);
      if (!isTail || ended) continue;
      if (number !== last) await this.disk.remove(segmentName('journal', last));
      return segment;
    }
    this.reportMissing(expected, 1);
    return this.createSegment(expected + 1);
  }

  private async replaySegment(
    number: number,
    isTail: boolean,
  ): Promise<{ segment: Segment; ended: boolean }> {
    const segment = new Segment('journal', this.salt, number);
    const length = this.found.lengths.get(segment.name) as number;
    const whole = await this.reader.read(segment.name, length);
    const bytes = whole ?? (await this.reader.salvage(segment.name, length));
    const header = decodeFileHeader(bytes);
    const isOurs = header?.salt === this.salt && header.number === number;
    let frames = findFrames(bytes, 0, segment);
    const sound = isOurs ? soundUpTo(frames) : 0;
    const mayBeTorn = isTail && whole !== undefined && (isOurs || header === undefined);
    segment.writtenBytes = length;
    if (sound < length && mayBeTorn && frames.every(({ commitStart }) => commitStart <= sound)) {
      this.runtime.log.warn(
        { file: segment.name, bytes: length - sound },
        'an unfinished write was discarded',
      );
      frames = frames.filter(({ end }) => end <= sound);
      segment.writtenBytes = sound;
    }
    this.locator.journal.segments.set(number, segment);
    const ended = this.replay.segment(segment, frames);
    if (sound < segment.writtenBytes || !(ended || isTail)) segment.damaged = true;
    if (segment.damaged) this.reportDamaged(segment.name);
    this.mayLackValues ||= segment.damaged && number >= this.first;
    if (isTail) await writeSynced(this.disk, segment.name, segment.writtenBytes, []);
    return { segment, ended };
  }

  private async removeLeftovers(): Promise<void> {
    const { lengths, numbers } = this.found;
    const { segments } = this.locator.journal;
    for (const number of numbers) {
      if (number >= this.first || segments.has(number)) continue;
      // The other checkpoint may be older and need it: it goes with the next one.
      segments.set(number, new Segment('journal', this.salt, number));
      this.needsCheckpoint = true;
    }
    const spilled = segmentNumbers('spill', lengths.keys()).map((number) => segmentName('spill', number));
    const unfinished = [...CHECKPOINT_NAMES, MIRROR_NAME].map((name) => name + UNFINISHED_SUFFIX);
    for (const name of [...spilled, ...unfinished]) if (lengths.has(name)) await this.disk.remove(name);
  }

  private reportDamaged(file: string): void {
    this.needsCheckpoint = true;
    this.runtime.log.error(
      { file },
      'a file of the store is damaged: what is sound is kept, and it is set aside',
    );
  }

  /** The mirror is written after the journal, so if it has a later time, the journal's end has been lost. */
  private reportCutShort(): void {
    this.mayLackValues = true;
    this.needsCheckpoint = true;
    this.runtime.log.error({}, 'the end of the journal is missing');
  }

  private reportMissing(number: number, count: number): void {
    this.needsCheckpoint = true;
    this.mayLackValues ||= number >= this.first;
    this.runtime.log.error({ file: segmentName('journal', number), count }, 'a file of the store is missing');
  }
}
