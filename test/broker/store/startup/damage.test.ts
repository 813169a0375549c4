import { crc32 } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { IdSet } from '../../../../broker/model/index.ts';
import { SetupError } from '../../../../runtime/index.ts';
import { fill, Rig, range, SOURCE } from '../rig.ts';
import { ALL, edit, filled, flip } from './damage.ts';

const PAGE_BYTES = 4096;

/** The same, with a checkpoint that has the meta value and the first twenty as settled. */
async function checkpointed() {
  const rig = await filled();
  rig.store.meta.put('name', Buffer.from('value'));
  rig.copy().settle(IdSet.of(SOURCE, 0, 20));
  await rig.rest();
  await rig.close();
  expect(rig.names('journal')).not.toContain('journal-0000000001');
  return rig;
}

function locate(rig: Rig, counter: number) {
  const [name, bytes] = Array.from(rig.disk.files()).find(([, each]) => each.includes(`<${counter}>`));
  return { name, offset: bytes.indexOf(`<${counter}>`) };
}

/** From the next start, any read that touches this byte's page fails, as on a worn card. */
function wearOut(rig: Rig, { name, offset }) {
  const start = offset - (offset % PAGE_BYTES);
  const mount = rig.disk.mount.bind(rig.disk);
  vi.spyOn(rig.disk, 'mount').mockImplementation((process) => {
    const disk = mount(process);
    const read = async (file, from, into) => {
      const bytes = await disk.read(file, from, into);
      if (!sector.isBad || file !== name || from >= start + PAGE_BYTES || from + bytes.length <= start)
        return bytes;
      into.fill(0xee);
      throw Object.assign(new Error('EIO: i/o error, read'), { code: 'EIO' });
    };
    return { ...disk, read };
  });
  const sector = { isBad: true };
  return sector;
}

function countersIn(rig: Rig, name: string) {
  return ALL.filter((counter) => rig.disk.files().get(name)?.includes(`<${counter}>`));
}

/** The store serves `counters`, reports just those files, takes more, and next time opens in silence. */
async function expectServes(rig: Rig, counters: number[], reported: string[] = []) {
  await rig.start();
  expect(await rig.readable()).toEqual(counters);
  expect(rig.errors.splice(0).map(({ file }) => file)).toEqual(reported);
  fill(rig.copy(), 99, 100);
  await rig.rest();
  await rig.crashAndStart();
  expect(await rig.readable()).toEqual([...counters, 99]);
  expect(rig.errors).toEqual([]);
}

function except(...lost: number[]) {
  return ALL.filter((counter) => !lost.includes(counter));
}

describe('what a crash leaves is no error', () => {
  test('a torn last write', async () => {
    const rig = await filled();
    rig.cutPower();
    const { name, offset } = locate(rig, 39);
    edit(rig, name, (bytes) => bytes.subarray(0, offset + 9));
    await expectServes(rig, except(39));
    expect(rig.warnings).toMatchObject([{ file: name }]);
  });

  test('a last write whose start is lost and whose end is kept', async () => {
    const rig = await Rig.open();
    fill(rig.store.createCopy('q', true), 0, 2);
    await rig.sync();
    fill(rig.copy(), 2, 10, { bytes: 10_000 });
    await rig.sync();
    rig.cutPower();
    flip(rig, locate(rig, 2));
    await expectServes(rig, [0, 1]);
    expect(rig.names('journal')).toEqual(['journal-0000000001']);
  });

  test('zeros after the last write', async () => {
    const rig = await filled();
    rig.cutPower();
    edit(rig, locate(rig, 39).name, (bytes) => Buffer.concat([bytes, Buffer.alloc(4096)]));
    await expectServes(rig, ALL);
    expect(rig.warnings).toMatchObject([{ bytes: 4096 }]);
  });

  test('an empty new segment', async () => {
    const rig = await filled();
    rig.cutPower();
    const name = `journal-${String(rig.names('journal').length + 1).padStart(10, '0')}`;
    rig.disk.tamper(name, Buffer.alloc(0));
    await expectServes(rig, ALL);
    expect(rig.warnings).toEqual([]);
  });

  test('an unfinished checkpoint, and files that are not the store’s', async () => {
    const rig = await filled();
    rig.cutPower();
    for (const name of ['checkpoint-a.new', 'identity', 'journal-notes'])
      rig.disk.tamper(name, Buffer.from('x'));
    await expectServes(rig, ALL);
    const others = rig.names('').filter((name) => !/^journal-\d+$/.test(name));
    expect(others).toEqual(['checkpoint-a', 'checkpoint-b', 'identity', 'journal-notes']);
  });
});

describe('damage is reported, and the rest is served', () => {
  test.each([
    ['in the commit that created the copy', 0],
    ['in an old segment', 15],
    ['in the newest segment', 38],
    ['in the last message before a clean stop', 39],
  ])('a flipped bit %s', async (_, counter) => {
    const rig = await filled();
    await rig.close();
    const place = locate(rig, counter);
    flip(rig, place);
    await expectServes(rig, except(counter), [place.name]);
    expect(rig.names(place.name)).toEqual([`${place.name}.damaged`]);
  });

  test('a flipped bit in the version is not taken for a newer format', async () => {
    const rig = await filled();
    await rig.close();
    const { name } = locate(rig, 39);
    flip(rig, { name, offset: 4 });
    await expectServes(rig, ALL, [name]);
    expect(rig.names(name)).toEqual([`${name}.damaged`]);
  });

  test('a bit that flips while the store is open', async () => {
    const rig = await filled();
    await rig.close();
    await rig.start();
    const place = locate(rig, 15);
    flip(rig, place);
    expect(await rig.readable()).toEqual(except(15));
    expect([rig.copy().held.has(SOURCE, 15), rig.copy().settled.size]).toEqual([false, 0]);
    await rig.rest();
    expect(rig.errors.splice(0)).toMatchObject([{ file: place.name, messages: 1 }]);
    expect(rig.names(place.name)).toEqual([`${place.name}.damaged`]);
    rig.cutPower();
    await expectServes(rig, except(15));
  });

  test('a segment that is removed while the store is open', async () => {
    const rig = await filled();
    await rig.close();
    await rig.start();
    const { name } = locate(rig, 15);
    const lost = countersIn(rig, name);
    rig.disk.tamper(name, undefined);
    expect(await rig.readable()).toEqual(except(...lost));
    await rig.rest();
    expect(rig.errors.splice(0)).toMatchObject([{ file: name, messages: lost.length }]);
    rig.cutPower();
    await expectServes(rig, except(...lost));
  });

  test.each([
    ['a missing first segment', 0, () => undefined],
    ['a missing middle segment', 15, () => undefined],
    ['a missing newest segment', 39, () => undefined],
    ['an old segment left empty', 15, () => Buffer.alloc(0)],
    ['an old segment overwritten', 15, () => Buffer.alloc(2000, 0xff)],
    ['the newest segment replaced by an older one', 39, (rig) => rig.disk.files().get(locate(rig, 0).name)],
  ])('%s', async (_, counter, replacement) => {
    const rig = await filled();
    await rig.close();
    const { name } = locate(rig, counter);
    const lost = countersIn(rig, name);
    rig.disk.tamper(name, replacement(rig));
    await expectServes(rig, except(...lost), [name]);
    expect(lost).toContain(counter);
  });

  test('a missing segment that a checkpoint needs', async () => {
    const rig = await checkpointed();
    const { name } = locate(rig, 30);
    const lost = countersIn(rig, name);
    rig.disk.tamper(name, undefined);
    await expectServes(rig, except(...range(0, 20), ...lost), [name]);
    expect(rig.copy().settled.size).toBe(20);
  });

  test.each([
    ['a flipped bit in a checkpoint', 'checkpoint-a', (rig, name) => flip(rig, { name, offset: 45 })],
    ['a checkpoint cut short', 'checkpoint-b', (rig, name) => edit(rig, name, (all) => all.subarray(0, 20))],
    ['a missing checkpoint', 'checkpoint-a', (rig, name) => rig.disk.tamper(name, undefined)],
  ])('%s', async (_, name, damage) => {
    const rig = await checkpointed();
    damage(rig, name);
    await expectServes(rig, range(20, 40), [name]);
    expect([rig.store.meta.get('name')?.toString(), rig.copy().settled.size]).toEqual(['value', 20]);
    expect(rig.disk.files().get('checkpoint-a')).toEqual(rig.disk.files().get('checkpoint-b'));
  });

  test('both checkpoints missing', async () => {
    const rig = await checkpointed();
    for (const name of rig.names('checkpoint')) rig.disk.tamper(name, undefined);
    await rig.start();
    expect(await rig.readable()).toEqual(expect.arrayContaining(range(20, 40)));
    expect(rig.errors.slice(0, 2)).toMatchObject([{ file: 'checkpoint-a' }, { file: 'checkpoint-b' }]);
  });
});

describe('an unreadable sector costs only the frames on it', () => {
  test.each([
    ['at the start, in the first page', 0, true],
    ['at the start, in the middle', 20, true],
    ['at the start, in the last commit', 39, true],
    ['while the store is open', 20, false],
  ])('%s', async (_, counter, isBadAtStart) => {
    const rig = await Rig.open();
    rig.store.createCopy('q', true);
    for (const each of ALL) {
      fill(rig.copy(), each, each + 1, { bytes: 5000 });
      if (each === 10) rig.copy().settle(IdSet.of(SOURCE, 5));
      await rig.sync();
    }
    rig.cutPower();
    const place = locate(rig, counter);
    const sector = wearOut(rig, place);
    sector.isBad = isBadAtStart;
    await rig.start();
    sector.isBad = true;
    const served = await rig.readable();
    expect(served).toEqual(expect.arrayContaining(except(5, counter - 1, counter)));
    expect(served).not.toContain(counter);
    expect(rig.copy().settled.has(SOURCE, 5)).toBe(true);
    await rig.rest();
    expect(rig.errors.splice(0)).toMatchObject([{ file: place.name }]);
    expect(rig.names(place.name)).toEqual([`${place.name}.damaged`]);
    rig.cutPower();
    await expectServes(rig, served);
  });
});

test.each(['checkpoint-b', 'journal-0000000002'])(
  'a newer version of %s is refused untouched',
  async (name) => {
    const rig = await filled();
    rig.cutPower();
    rig.disk.tamper('spill-0000000001', Buffer.from('x'));
    edit(rig, name, (bytes) => {
      bytes.writeUInt32LE(2, 4);
      bytes.writeUInt32LE(crc32(bytes.subarray(0, 16)), 16);
      return bytes;
    });
    const [files, { write, sync }] = [rig.disk.files(), rig.disk.counts];
    const error = await rig.start().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(SetupError);
    expect(error.message).toMatch(/^[^\n]*format 2[^\n]*upgrade[^\n]*$/);
    expect(rig.disk.files()).toEqual(files);
    expect(rig.disk.counts).toMatchObject({ write, sync });
  },
);

describe('named values', () => {
  /** Values that were put, changed and deleted in different segments, with no checkpoint since. */
  async function withValues() {
    const rig = await Rig.open({ segmentBytes: 20_000 });
    const { meta } = rig.store;
    const copy = rig.store.createCopy('q', true);
    for (const name of ['kept', 'changed', 'deleted']) meta.put(name, Buffer.from('old'));
    fill(copy, 0, 12, { bytes: 4000 });
    await rig.rest();
    meta.put('changed', Buffer.from('new'));
    meta.delete('deleted');
    fill(copy, 12, 14, { bytes: 4000 });
    await rig.rest();
    rig.cutPower();
    return rig;
  }
  const valuesOf = ({ store }: Rig) =>
    Object.fromEntries(store.meta.entries('').map(([key, value]) => [key, value.toString()]));

  test('outlive the loss of any one file, and of all but the mirror', async () => {
    const names = (await withValues()).names('');
    expect(names.length).toBeGreaterThan(5);
    for (const lost of [...names.map((name) => [name]), names.filter((name) => name !== 'values')]) {
      const rig = await withValues();
      for (const name of lost) rig.disk.tamper(name, undefined);
      await rig.start();
      await rig.rest();
      await rig.crashAndStart();
      const loss = lost.some((name) => name.startsWith('journal')) ? { loss: '' } : {};
      expect(valuesOf(rig)).toEqual({ kept: 'old', changed: 'new', ...loss });
    }
  });

  test('show that the end of the journal was cut off', async () => {
    const rig = await withValues();
    edit(rig, rig.names('journal').at(-1)!, (bytes) => bytes.subarray(0, 20));
    await rig.start();
    expect(rig.errors).toEqual([{ text: 'the end of the journal is missing' }]);
    expect(valuesOf(rig)).toEqual({ kept: 'old', changed: 'new', loss: '' });
  });

  test('are marked as lost if a store was expected and there is none', async () => {
    expect(valuesOf(await Rig.open({ isExpected: true }))).toEqual({ loss: '' });
  });
});
