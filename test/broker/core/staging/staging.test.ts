/** Staging over a real spool file. Only the readings of the machine are the test's. */
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { spoolFileIn } from '../../../../app/resources/spool-file.ts';
import { Staging, StagingAccount } from '../../../../broker/core/index.ts';
import { realClock } from '../../../../runtime/index.ts';
import { temporaryDirectory } from '../../../support/directory.ts';

const MIB = 1024 * 1024;

/** `roomBytes` of its budget of memory are free. */
function stagingWith(roomBytes: number, freeDiskBytes = 1e9, directory = temporaryDirectory()) {
  const isShortOf = { disk: false, memory: false };
  const host = { maxMemoryBytes: 100e6, isShortOf, isStoreBehind: false, freeDiskBytes, lookAtMemory() {} };
  const file = spoolFileIn(directory);
  onTestFinished(() => file.discard());
  const staging = new Staging(realClock, host, file);
  new StagingAccount(staging).count(staging.roomBytes - roomBytes);
  return { staging, isShortOf, directory, account: () => new StagingAccount(staging) };
}

async function isPending(promise) {
  for (let turn = 0; turn < 5; turn++) await nextTurn();
  return (await Promise.race([promise, Promise.resolve('pending')])) === 'pending';
}

test('bodies that come in interleaved parts come back whole, and leave nothing behind', async () => {
  const { staging, directory, account } = stagingWith(300_000);
  const parts = fc.array(fc.tuple(fc.nat(3), fc.integer({ min: 1, max: 140_000 })), { maxLength: 20 });
  const property = fc.asyncProperty(parts, async (steps) => {
    const own = account();
    const bodies = [0, 1, 2, 3].map(() => ({ staged: own.begin(0, 16 * MIB), sent: [] }));
    for (const [step, [index, bytes]] of steps.entries()) {
      bodies[index].sent.push(Buffer.alloc(bytes, `part ${step},`));
      await bodies[index].staged.append(bodies[index].sent.at(-1));
    }
    for (const { staged, sent } of bodies.filter((body) => body.sent.length > 0)) {
      await staged.load();
      expect(staged.bytes.equals(Buffer.concat(sent))).toBe(true);
      staged.release();
    }
    own.close();
    await nextTurn();
    expect([staging.roomBytes, staging.spool.fileBytes, readdirSync(directory)]).toEqual([300_000, 0, []]);
  });
  await fc.assert(property, { numRuns: 30 });
});

test('in a full spool one account goes on, so that half-written bodies never all wait for each other', async () => {
  const { account } = stagingWith(0, 4 * MIB);
  const [first, second] = [account().begin(0, 16 * MIB), account().begin(0, 16 * MIB)];
  for (const body of [first, second, first]) await body.append(Buffer.alloc(MIB / 2));
  const waiting = second.append(Buffer.alloc(MIB / 2));
  await first.append(Buffer.alloc(MIB));
  expect(await isPending(waiting)).toBe(true);
  first.release();
  await waiting;
  await second.load();
  expect(second.bytes).toHaveLength(MIB);
});

test('a memory alarm sends a body to the spool and keeps it there, and a disk alarm keeps it out', async () => {
  const { staging, isShortOf, account } = stagingWith(MIB);
  isShortOf.memory = true;
  const [body, leaver] = [account().begin(10, 10), account()];
  await body.append(Buffer.from('0123456789'));
  expect(staging.roomBytes).toBe(MIB);
  isShortOf.disk = true;
  const [loading, writing] = [body.load(), leaver.begin(1, 1).append(Buffer.from('x'))];
  expect([await isPending(loading), await isPending(writing)]).toEqual([true, true]);
  leaver.abandon();
  await expect(writing).rejects.toThrow('dropped a publish: there is no room for it');
  isShortOf.memory = isShortOf.disk = false;
  staging.wake();
  await loading;
  expect(String(body.bytes)).toBe('0123456789');
});

test('a loaded body that waits for a stuck queue makes way for the next, and can be loaded again', async () => {
  const { account } = stagingWith(0);
  const [stuck, next] = [account().begin(0, 9), account().begin(0, 9)];
  await stuck.append(Buffer.from('stuck'));
  await next.append(Buffer.from('next'));
  await stuck.load();
  await next.load();
  expect([stuck.bytes, String(next.bytes)]).toEqual([undefined, 'next']);
  next.release();
  await stuck.load();
  expect(String(stuck.bytes)).toBe('stuck');
});

test('a spool that fails refuses the publish and names the cause', async () => {
  const { account } = stagingWith(0, 1e9, join(temporaryDirectory(), 'missing'));
  await expect(account().begin(1, 1).append(Buffer.from('x'))).rejects.toThrow(/spool file failed .*ENOENT/);
});
