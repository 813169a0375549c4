/** The store's files, damaged and mostly under a good checksum, as a bug or an unlucky fault would leave them. */
import { deepEqual } from 'node:assert';
import { crc32 } from 'node:zlib';
import { IdSet } from '../../../broker/model/index.ts';
import { decodeCheckpoint } from '../../../broker/store/log/checkpoint.ts';
import { decodeFileHeader } from '../../../broker/store/log/files.ts';
import { findFrames } from '../../../broker/store/log/frames.ts';
import { readRecords } from '../../../broker/store/log/records.ts';
import type { Random } from '../../../runtime/index.ts';
import { fill, Rig, SOURCE } from '../../broker/store/rig.ts';
import { mutateBytes, pick } from '../mutate.ts';
import type { Round } from '../target.ts';

const SIZES = { segmentBytes: 1024 };

/** Two checkpoints, segments that they stand for, and a last one with every kind of change. */
async function sampleFiles() {
  const rig = await Rig.open(SIZES);
  const copy = rig.store.createCopy('q', true);
  for (let counter = 0; counter < 12; counter++) {
    fill(copy, counter, counter + 1, { bytes: 300 });
    if (counter > 0) copy.settle(IdSet.of(SOURCE, counter));
    await rig.sync();
  }
  await rig.rest();
  fill(copy, 20, 24, { ttlMs: 9000, priority: 2 });
  copy.settle(IdSet.of(SOURCE, 21));
  copy.raiseReturns(SOURCE, 22, 1);
  fill(rig.store.createCopy('other', true), 0, 1);
  await rig.finish(Promise.resolve(rig.store.meta.putNow('name', Buffer.from('value'))));
  await rig.sync();
  rig.cutPower();
  return Array.from(rig.disk.files()).filter(([, bytes]) => bytes.length > 0);
}

function damaged(file: Buffer, random: Random) {
  if (random.below(8) === 0) return mutateBytes(file, random);
  const header = decodeFileHeader(file)!;
  const { start, end, recordsStart, records } = pick(random, findFrames(file, 0, header));
  const frame = Buffer.concat([file.subarray(start, recordsStart), mutateBytes(records, random, file)]);
  frame.writeUInt32LE(frame.length, 8);
  frame.writeUInt32LE(crc32(frame.subarray(4), (header.salt ^ header.number) >>> 0), 0);
  return Buffer.concat([file.subarray(0, start), frame, file.subarray(end)]);
}

/** The decoders alone, which say no without throwing. */
export async function segments(): Promise<Round> {
  const files = await sampleFiles();
  const visitor = new Proxy({}, { get: () => () => {} });
  return (random, tally) => {
    const [name, file] = pick(random, files);
    const bytes = damaged(file, random);
    const header = decodeFileHeader(bytes);
    const isSound = name.startsWith('checkpoint')
      ? decodeCheckpoint(bytes)
      : header && findFrames(bytes, 0, header).every((frame) => readRecords(frame, visitor));
    tally(isSound ? 'taken' : 'refused');
  };
}

/** The store must open, read what it holds, and have nothing more to report at its next start. */
export async function store(): Promise<Round> {
  const files = await sampleFiles();
  return async (random, tally) => {
    const rig = new Rig(SIZES, random.below(2 ** 32));
    for (const [name, file] of files) rig.disk.tamper(name, file);
    const [name, file] = pick(random, files);
    rig.disk.tamper(name, damaged(file, random));
    await rig.start();
    for (const copy of rig.store.copies.values())
      copy.held.forEach((source, counter) => copy.load(source, counter, () => {}));
    await rig.rest();
    const reports = [...rig.errors.splice(0), ...rig.warnings.splice(0)];
    await rig.crashAndStart();
    deepEqual([rig.errors, rig.warnings], [[], []]);
    tally(reports.length > 0 ? 'refused' : 'taken');
  };
}
