import { SimDisk } from '../../../bench/sim/disk.ts';
import { SimProcess } from '../../../bench/sim/process.ts';
import { Scheduler } from '../../../bench/sim/scheduler.ts';
import { Message, MessageFormat, NO_TTL } from '../../../broker/model/index.ts';
import { type Copy, openStore, type Store, type StoreOptions } from '../../../broker/store/index.ts';
import { seededRandom, silentLog } from '../../../runtime/index.ts';

export const SOURCE = 2 ** 52 + 7;

export function messageOf(text: string, { bytes = 0, persistent = true, priority = 0, ttlMs = NO_TTL } = {}) {
  const body = Buffer.from(text.padEnd(bytes, '.'));
  const properties = Buffer.from([0x10, 0, 2]);
  return new Message(MessageFormat.amqp091, 'ex', 'key', persistent, priority, ttlMs, properties, body);
}

export function stampOf(sequence: number, more = {}) {
  return { epoch: 1, sequence, ageMs: 0, returns: 0, ...more };
}

/** Adds messages whose bodies start with `<counter>`. */
export function fill(copy: Copy, start: number, end: number, options = {}) {
  for (let counter = start; counter < end; counter++)
    copy.add(SOURCE, counter, stampOf(counter), messageOf(`<${counter}>`, options));
}

export function synced(store: Store) {
  return new Promise<void>((resolve) => store.afterSync(resolve));
}

export async function read(copy: Copy, source: number, counter: number) {
  return (
    copy.peek(source, counter) ??
    new Promise<Message | undefined>((resolve) =>
      copy.load(source, counter, () => resolve(copy.peek(source, counter))),
    )
  );
}

/** The counters of what `fill` added and can be read back. Throws if one has another's body. */
export async function readable(copy: Copy) {
  const held: number[] = [];
  copy.held.forEach((_, counter) => held.push(counter));
  const counters: number[] = [];
  for (const counter of held) {
    const body = (await read(copy, SOURCE, counter))?.body.toString();
    if (body === undefined) continue;
    if (body.replace(/\.*$/, '') !== `<${counter}>`) throw new Error(`${counter} has the body ${body}`);
    counters.push(counter);
  }
  return counters;
}

export function range(start: number, end: number) {
  return Array.from({ length: end - start }, (_, index) => start + index);
}

/** A store on a simulated disk, through any number of runs. */
export class Rig {
  readonly scheduler = new Scheduler();
  readonly random;
  readonly disk;
  readonly errors: Record<string, unknown>[] = [];
  readonly warnings: Record<string, unknown>[] = [];
  process!: SimProcess;
  store!: Store;

  constructor(
    private readonly sizes: Partial<StoreOptions> = {},
    seed = 1,
  ) {
    this.random = seededRandom(seed);
    this.disk = new SimDisk(this.random);
  }

  static async open(sizes: Partial<StoreOptions> = {}, seed = 1) {
    const rig = new Rig(sizes, seed);
    await rig.start();
    return rig;
  }

  /** Begins to open the store, in a process whose clock has its own origin. */
  launch() {
    this.process = new SimProcess(this.scheduler, this.random.float() * 1e6);
    const log = {
      ...silentLog,
      warn: (fields, text) => this.warnings.push({ ...fields, text }),
      error: (fields, text) => this.errors.push({ ...fields, text }),
    };
    const runtime = { clock: this.process, random: this.random, log };
    return openStore({ ...this.sizes, runtime, disk: this.disk.mount(this.process) });
  }

  async start() {
    this.store = await this.finish(this.launch());
  }

  finish<Result>(promise: Promise<Result>) {
    return this.scheduler.finish(promise);
  }

  sync() {
    return this.finish(synced(this.store));
  }

  close() {
    return this.finish(this.store.close());
  }

  cutPower() {
    this.process.kill();
    this.disk.cutPower();
  }

  async crashAndStart() {
    this.cutPower();
    await this.start();
  }

  /** Long enough for all reclaiming to end. */
  rest() {
    return this.scheduler.run(20_000);
  }

  copy(key = 'q') {
    return this.store.copies.get(key) as Copy;
  }

  readable(key = 'q') {
    return this.finish(readable(this.copy(key)));
  }

  names(prefix: string) {
    return Array.from(this.disk.files().keys())
      .filter((name) => name.startsWith(prefix))
      .sort();
  }
}

/** Removed when the test ends. */
