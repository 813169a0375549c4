import { describe, expect, test } from 'vitest';
import { SimDisk } from '../../../../bench/sim/disk.ts';
import { SimProcess } from '../../../../bench/sim/process.ts';
import { Scheduler } from '../../../../bench/sim/scheduler.ts';
import { type Disk, openRealDisk } from '../../../../broker/store/index.ts';
import { seededRandom } from '../../../../runtime/index.ts';
import { temporaryDirectory } from '../../../support/directory.ts';
import { range } from '../rig.ts';

function simulated(seed = 1) {
  const scheduler = new Scheduler();
  const simDisk = new SimDisk(seededRandom(seed));
  const process = new SimProcess(scheduler);
  return { scheduler, simDisk, process, disk: simDisk.mount(process) };
}

async function put(disk: Disk, name: string, keepBytes: number, text: string, { sync = true } = {}) {
  const file = await disk.append(name, keepBytes);
  await file.write([Buffer.from(text)]);
  if (sync) await file.sync();
  await file.close();
}

async function get(disk: Disk, name: string, offset = 0, length = 100) {
  return (await disk.read(name, offset, Buffer.alloc(length))).toString();
}

async function onRealDisk(use: (disk: Disk) => Promise<void>) {
  const disk = await openRealDisk(temporaryDirectory());
  await use(disk).finally(() => disk.close());
  await disk.close();
}

function onSimDisk(use: (disk: Disk) => Promise<void>) {
  const { scheduler, disk } = simulated();
  return scheduler.finish(use(disk));
}

describe.each([
  ['a real disk', onRealDisk],
  ['a simulated disk', onSimDisk],
])('%s', (_, on) => {
  test('appends in order, and shows bytes before they are synced', () =>
    on(async (disk) => {
      const file = await disk.append('a', 0);
      expect(await disk.list()).toEqual(new Map([['a', 0]]));
      await file.write(['one', '', 'two'].map((text) => Buffer.from(text)));
      await file.write(range(0, 2000).map(() => Buffer.from('x')));
      expect(await get(disk, 'a', 2, 6)).toBe('etwoxx');
      await file.close();
      expect(await disk.list()).toEqual(new Map([['a', 2006]]));
    }));

  test('has its own copy of what was written', () =>
    on(async (disk) => {
      const bytes = Buffer.from('first');
      const file = await disk.append('a', 0);
      await file.write([bytes]);
      bytes.fill('x');
      await file.close();
      expect(await get(disk, 'a')).toBe('first');
    }));

  test('cuts a file to the length that is kept', () =>
    on(async (disk) => {
      await put(disk, 'a', 0, 'abcdef');
      await put(disk, 'a', 6, 'g');
      await put(disk, 'a', 2, 'X');
      expect(await get(disk, 'a')).toBe('abX');
    }));

  test('reads short at the end of a file', () =>
    on(async (disk) => {
      await put(disk, 'a', 0, 'abc');
      expect([await get(disk, 'a', 2), await get(disk, 'a', 3), await get(disk, 'a', 50)]).toEqual([
        'c',
        '',
        '',
      ]);
    }));

  test('renames over another file, and removes', () =>
    on(async (disk) => {
      await put(disk, 'a', 0, 'new');
      await put(disk, 'b', 0, 'older');
      await disk.rename('a', 'b');
      await disk.syncDirectory();
      expect(await disk.list()).toEqual(new Map([['b', 3]]));
      await disk.remove('b');
      await disk.remove('b');
      expect((await disk.list()).size).toBe(0);
    }));

  test('says ENOENT of a file that is not there', () =>
    on(async (disk) => {
      await expect(get(disk, 'a')).rejects.toMatchObject({ code: 'ENOENT' });
      await expect(disk.rename('a', 'b')).rejects.toMatchObject({ code: 'ENOENT' });
    }));
});

describe('the faults of a simulated disk', () => {
  const UNSYNCED = 'u'.repeat(200);

  async function withUnsynced(seed: number) {
    const sim = simulated(seed);
    const prepare = async () => {
      await put(sim.disk, 'log', 0, 'safe');
      await put(sim.disk, 'old', 0, 'renamed');
      await sim.disk.syncDirectory();
      await put(sim.disk, 'log', 4, UNSYNCED, { sync: false });
      await put(sim.disk, 'unlisted', 0, 'nameless');
      await sim.disk.rename('old', 'new');
    };
    await sim.scheduler.finish(prepare());
    return sim;
  }

  function fateOf(tail: string) {
    if (tail === UNSYNCED) return 'kept';
    if (!tail.includes('u')) return 'lost';
    return /[^u]u/.test(tail) ? 'reordered' : 'torn';
  }

  test('a kill keeps what was synced, and does anything to the rest', async () => {
    const fates = new Set<string>();
    const listings = new Set<string>();
    for (const seed of range(0, 200)) {
      const { simDisk, process } = await withUnsynced(seed);
      process.kill();
      const log = simDisk.files().get('log')?.toString('latin1') as string;
      expect(log.slice(0, 4)).toBe('safe');
      fates.add(fateOf(log.slice(4)));
      listings.add(Array.from(simDisk.files().keys()).sort().join());
    }
    expect(fates).toEqual(new Set(['kept', 'lost', 'torn', 'reordered']));
    expect(listings).toEqual(new Set(['log,old', 'log,new', 'log,old,unlisted', 'log,new,unlisted']));
  });

  test('has synced only bytes that are synced, under a name that is', async () => {
    const { simDisk } = await withUnsynced(1);
    const answers = ['safe', 'uuu', 'nameless'].map((text) => simDisk.hasSynced(Buffer.from(text)));
    expect(answers).toEqual([true, false, false]);
  });

  test('a clone goes its own way, and a wipe leaves nothing', async () => {
    const { scheduler, simDisk, process, disk } = await withUnsynced(1);
    const clone = simDisk.clone();
    await scheduler.finish(put(disk, 'log', 2, 'changed'));
    process.kill();
    simDisk.wipe();
    expect([simDisk.files().size, clone.hasSynced(Buffer.from('safe'))]).toEqual([0, true]);
  });

  test('bytes whose sync failed are not saved by a later sync', async () => {
    const { scheduler, simDisk, disk } = await withUnsynced(1);
    simDisk.failing.set('sync', 'EIO');
    await expect(scheduler.finish(put(disk, 'log', 204, 'a'))).rejects.toMatchObject({ code: 'EIO' });
    simDisk.failing.clear();
    await scheduler.finish(put(disk, 'log', 205, 'later'));
    expect(['uuu', 'later'].map((text) => simDisk.hasSynced(Buffer.from(text)))).toEqual([false, true]);
  });

  test('a stall and a freeze hold calls back, and a kill discards them', async () => {
    const { scheduler, simDisk, process, disk } = simulated();
    simDisk.stall(500);
    await scheduler.finish(disk.list());
    expect(scheduler.now()).toBeGreaterThanOrEqual(500);
    process.freeze();
    const listing = disk.list();
    await expect(scheduler.finish(listing)).rejects.toThrow(/still waiting/);
    process.thaw();
    await scheduler.finish(listing);
    process.kill();
    await expect(scheduler.finish(disk.append('a', 0))).rejects.toThrow(/still waiting/);
    expect(simDisk.files().size).toBe(0);
  });
});
