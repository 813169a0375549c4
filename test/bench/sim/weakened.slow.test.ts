// The simulator is only worth what it catches. Each script here passes on the real code, and must fail the audit
// when one of the rules that keep messages safe is weakened.
import { afterEach, describe, expect, test, vi } from 'vitest';
import { simulate } from '../../../bench/sim/simulate.ts';
import * as rules from '../../../broker/federation/holder/copy-rules.ts';
import * as store from '../../../broker/store/index.ts';
import { QUEUES, stage } from './stage.ts';
import { plugins } from './features.ts';

vi.mock('../../../broker/federation/holder/copy-rules.ts', { spy: true });
vi.mock('../../../broker/store/index.ts', { spy: true });
const realRules = await vi.importActual<typeof rules>('../../../broker/federation/holder/copy-rules.ts');
const realStore = await vi.importActual<typeof store>('../../../broker/store/index.ts');
afterEach(() => vi.resetAllMocks());

const queue = QUEUES.backlog;

async function threeBrokers() {
  const s = await stage({ brokers: 3 });
  await s.declare(s.brokers[0], queue);
  const [home, standby] = s.holders(s.brokers[0], queue.name);
  return { s, home, standby, third: s.brokers.find((broker) => broker !== home && broker !== standby)! };
}

/** A release is slow. Before it arrives, its receiver is a holder again and the releasing broker has left. */
async function lateRelease() {
  const { s, home, standby, third } = await threeBrokers();
  await s.confirmed(home, queue, 20);
  const restart = s.faults.crash(standby);
  await s.until('a new standby is recruited', () => s.holders(home, queue.name).includes(third));
  await s.wait(500);
  vi.mocked(rules.mayRelease).mockImplementationOnce((placement, copies) => {
    s.world.network.setLink(home.id, standby.id, { delayMs: 200 });
    s.world.scheduler.after(1, () => {
      home.run!.topology.setDraining(true);
      void home.run!.federation.handOver();
    });
    return realRules.mayRelease(placement, copies);
  });
  restart();
  await s.wait(3000);
  expect(s.holders(third, queue.name)).toEqual([third, standby]);
}

/** A broker that once had the whole backlog is recruited again, empty and on a slow link, as the standby leaves. */
async function secondTerm() {
  const { s, home, standby, third } = await threeBrokers();
  await s.confirmed(home, queue, 1);
  const thaw = s.faults.freeze(standby);
  await s.confirmed(home, queue, 300);
  thaw();
  await s.merged();
  for (const other of [home, third])
    s.world.network.setLink(other.id, standby.id, { delayMs: 1, bytesPerSecond: 200_000 });
  s.faults.drain(third);
  await s.wait(5000);
  expect(s.holders(home, queue.name)).toEqual([home, standby]);
}

/** One of two brokers leaves, so there is no second holder to be had. */
async function tooFewHolders() {
  const s = await stage({ brokers: 2 });
  await s.confirmed(s.brokers[0], queue, 20);
  s.faults.drain(s.brokers[0]);
  await s.wait(2000);
  expect(s.holders(s.brokers[1], queue.name)).toEqual([s.brokers[1]]);
}

describe.for([
  {
    rule: 'a copy records its placement even for ids that it had already',
    script: lateRelease,
    weaken: () =>
      vi.mocked(rules.holdUnder).mockImplementation((copy, placement) => {
        if (copy.held.size === 0) copy.hold(placement);
      }),
  },
  {
    rule: 'an acknowledgement counts only for the placement that it names',
    script: secondTerm,
    weaken: () => vi.mocked(rules.countsFor).mockReturnValue(true),
  },
  {
    rule: 'a release needs as many holders as copies',
    script: tooFewHolders,
    weaken: () => vi.mocked(rules.mayRelease).mockReturnValue(true),
  },
  {
    rule: 'a release counts only if its placement is higher than the record',
    script: lateRelease,
    weaken: () =>
      vi.mocked(rules.mayDrop).mockImplementation((self, _copy, { holders }) => !holders.includes(self)),
  },
])('$rule', ({ script, weaken }) => {
  test('holds', async () => {
    await expect(script()).resolves.toBeUndefined();
  });

  test('is missed when weakened', async () => {
    weaken();
    await expect(script()).rejects.toThrow(/was dropped by b\d while only 1 other disks had it/);
  });
});

test('a confirm before the sync is caught, with a seed that replays it', async () => {
  vi.mocked(store.openStore).mockImplementation(async (options) => {
    const opened = await realStore.openStore(options);
    opened.afterSync = (done) => options.runtime.clock.defer(done);
    return opened;
  });
  const firstFailure = async () => {
    for (let seed = 1; seed <= 10; seed++) await simulate(seed, { plugins });
  };
  await expect(firstFailure()).rejects.toThrow(/--seed \d+\): .* was confirmed on \d disks, not \d/);
});
