import { type Log, SetupError } from '../../../runtime/index.ts';
import {
  type Checkpoint,
  CHECKPOINT_NAMES,
  decodeCheckpoint,
  decodeFileHeader,
  FILE_HEADER_BYTES,
  type FileHeader,
  FORMAT_VERSION,
  MIRROR_NAME,
  segmentName,
  segmentNumbers,
} from '../log/index.ts';
import { type Disk, salvage, unlessLost } from '../disk/index.ts';

/** The store never writes a file near this size. The rest of a larger one counts as damage. */
const LARGEST_FILE_BYTES = 2 ** 30;

/** What a data directory holds, found without changing it. */
export interface DirectoryScan {
  readonly lengths: ReadonlyMap<string, number>;
  /** The journal's segments, rising. */
  readonly numbers: readonly number[];
  /** Undefined if no file has a sound header. */
  readonly salt: number | undefined;
  /** The newest one that is whole. */
  readonly checkpoint: Checkpoint | undefined;
  readonly damagedCheckpoints: readonly string[];
  /** Whether both checkpoint files are whole and alike. */
  readonly hasBothCheckpoints: boolean;
  /** The second copy of the named values, if it is whole and this store's. */
  readonly mirror: Checkpoint | undefined;
}

/** Reads files from their start into one buffer, so that recovery needs no more memory than the largest. */
export class FileReader {
  private buffer = Buffer.alloc(0);

  constructor(private readonly disk: Disk) {}

  /** The bytes last until the next call. Undefined if the disk has lost them. */
  read(name: string, length: number): Promise<Buffer | undefined> {
    return this.disk.read(name, 0, this.roomFor(length)).catch(unlessLost);
  }

  /** What is left of a file that `read` couldn't read whole. */
  salvage(name: string, length: number): Promise<Buffer> {
    return salvage(this.disk, name, 0, this.roomFor(length));
  }

  private roomFor(length: number): Buffer {
    const wanted = Math.min(length, LARGEST_FILE_BYTES);
    if (wanted > this.buffer.length) this.buffer = Buffer.allocUnsafeSlow(Math.ceil(wanted * 1.125));
    return this.buffer.subarray(0, wanted);
  }
}

async function readHeaders(disk: Disk, names: readonly string[]): Promise<FileHeader[]> {
  const reader = new FileReader(disk);
  const headers: FileHeader[] = [];
  for (const name of names) {
    const bytes = await reader.read(name, FILE_HEADER_BYTES);
    const header = bytes && decodeFileHeader(bytes);
    if (header === undefined) continue;
    if (header.version > FORMAT_VERSION) {
      throw new SetupError(
        `The data directory ${disk.location} has format ${header.version}, from a newer oigy, and this one reads ` +
          `format ${FORMAT_VERSION}: upgrade oigy, or give --data another directory.`,
      );
    }
    headers.push(header);
  }
  return headers;
}

/** The first step of opening a store. Throws a `SetupError` if a newer version wrote any of its files. */
export async function scanDirectory(disk: Disk, log: Log): Promise<DirectoryScan> {
  const lengths = await disk.list();
  const numbers = segmentNumbers('journal', lengths.keys());
  const segments = numbers.map((number) => segmentName('journal', number));
  const present = CHECKPOINT_NAMES.filter((name) => lengths.has(name));
  const headers = await readHeaders(disk, [...present, ...segments]);
  const isUsed = segments.some((name) => lengths.get(name) !== 0);
  const readCheckpoint = async (name: string): Promise<Checkpoint | undefined> => {
    const length = lengths.get(name);
    const bytes = length === undefined ? undefined : await new FileReader(disk).read(name, length);
    return bytes && decodeCheckpoint(bytes);
  };
  const whole: Checkpoint[] = [];
  const damagedCheckpoints: string[] = [];
  for (const name of CHECKPOINT_NAMES) {
    const checkpoint = await readCheckpoint(name);
    if (checkpoint !== undefined) whole.push(checkpoint);
    else if (lengths.has(name)) damagedCheckpoints.push(name);
    else if (isUsed) log.error({ file: name }, 'a file of the store is missing');
  }
  const [checkpoint, twin] = whole.sort((a, b) => b.number - a.number);
  const hasBothCheckpoints = twin !== undefined && twin.number === checkpoint?.number;
  const mirror = await readCheckpoint(MIRROR_NAME);
  if (mirror === undefined && lengths.has(MIRROR_NAME))
    log.error({ file: MIRROR_NAME }, 'a file of the store is damaged: what is sound is written again');
  const salt = (checkpoint ?? headers[0] ?? mirror)?.salt;
  const ownMirror = mirror?.salt === salt ? mirror : undefined;
  return { lengths, numbers, salt, mirror: ownMirror, checkpoint, damagedCheckpoints, hasBothCheckpoints };
}
