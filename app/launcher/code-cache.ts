/**
 * Keeps the bytecode that one command of the program has needed, so that its next run needn't compile it again. The
 * cache is optional: whatever is wrong with it or its directory, the program is just compiled as usual.
 */
import type { Stats } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { Script } from 'node:vm';
import { crc32 } from 'node:zlib';

// An `import` would also load all that the module otherwise leaves until it is used.
const fs = process.getBuiltinModule('node:fs');

/** There is a file for each build, Node and command. A broker's has about 2 MB. */
const MAX_FILES = 24;
const FILE_NAME = /^\w*-[\da-f]{16}-v\d/;
const CHECKSUM_BYTES = 4;

/** systemd sets CACHE_DIRECTORY. NODE_DISABLE_COMPILE_CACHE is what turns off the cache of newer Nodes. */
function directoryOf({
  CACHE_DIRECTORY,
  XDG_CACHE_HOME,
  NODE_DISABLE_COMPILE_CACHE,
}: NodeJS.ProcessEnv): string | undefined {
  const directory = join(CACHE_DIRECTORY || XDG_CACHE_HOME || join(homedir(), '.cache'), 'oigy-code');
  return NODE_DISABLE_COMPILE_CACHE || !isAbsolute(directory) ? undefined : directory;
}

/** The cache is code, so nobody else may be able to write it. Under sudo, the home directory can be another user's. */
function isOurs({ uid, mode }: Stats): boolean {
  return process.geteuid === undefined || (uid === process.geteuid() && (mode & 0o022) === 0);
}

function read(path: string): Map<string, Buffer> | undefined {
  const descriptor = fs.openSync(
    path,
    fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK,
  );
  try {
    if (!isOurs(fs.fstatSync(descriptor))) return undefined;
    const file = fs.readFileSync(descriptor);
    const data = file.subarray(CHECKSUM_BYTES);
    // V8 doesn't check its data, and may crash on a file that a power cut has damaged.
    return file.readUInt32BE() === crc32(data) ? (deserialize(data) as Map<string, Buffer>) : undefined;
  } finally {
    fs.closeSync(descriptor);
  }
}

/** Makes a directory and those above it, but none inside another user's. */
function makeOurs(directory: string): void {
  if (!fs.existsSync(directory)) {
    makeOurs(dirname(directory));
    fs.mkdirSync(directory, { recursive: true, mode: 0o700 });
  }
  if (!isOurs(fs.statSync(directory))) throw new Error(`others can write to ${directory}`);
}

function removeOldest(directory: string): void {
  const files = fs
    .readdirSync(directory)
    .filter((name) => FILE_NAME.test(name))
    .map((name) => join(directory, name));
  const dated = files.map((path) => ({ path, ms: fs.statSync(path).mtimeMs })).sort((a, b) => b.ms - a.ms);
  for (const { path } of dated.slice(MAX_FILES - 1)) fs.rmSync(path, { force: true });
}

function write(path: string, code: ReadonlyMap<string, Buffer>): void {
  removeOldest(dirname(path));
  const data = serialize(code);
  const checksum = Buffer.alloc(CHECKSUM_BYTES);
  checksum.writeUInt32BE(crc32(data));
  const draft = `${path}.${process.pid}`;
  try {
    fs.writeFileSync(draft, Buffer.concat([checksum, data]), { mode: 0o600, flag: 'wx' });
    fs.renameSync(draft, path);
  } finally {
    fs.rmSync(draft, { force: true });
  }
}

function attempt<Value>(work: () => Value): Value | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

export class CodeCache {
  private path: string | undefined;
  private kept: Map<string, Buffer> | undefined;
  private readonly scripts = new Map<string, Script>();
  private isStale = false;

  constructor(build: string, command: string) {
    const name = [command.replace(/\W/g, '').slice(0, 20), build, process.version, process.arch].join('-');
    const directory = attempt(() => directoryOf(process.env));
    const path = directory === undefined ? undefined : join(directory, name);
    this.kept = path === undefined ? undefined : attempt(() => read(path));
    this.path = path;
  }

  compile(name: string, source: string, filename: string): Script {
    const cachedData = this.kept?.get(name);
    const script = new Script(source, { filename, ...(cachedData && { cachedData }) });
    if (cachedData === undefined || script.cachedDataRejected) this.isStale = true;
    if (this.path !== undefined) this.scripts.set(name, script);
    return script;
  }

  /**
   * Writes what has been compiled so far, if the cache lacked some of it. Later chunks get no cache. V8 takes bytecode
   * only under the flags that it was saved under, so this must come before any of them is changed.
   */
  save(): void {
    const { path, kept = new Map<string, Buffer>() } = this;
    if (path !== undefined && this.isStale) {
      attempt(() => {
        makeOurs(dirname(path));
        for (const [name, script] of this.scripts) kept.set(name, script.createCachedData());
        write(path, kept);
      });
    }
    this.path = this.kept = undefined;
    this.scripts.clear();
  }
}
