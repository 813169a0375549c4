import { setFlagsFromString } from 'node:v8';
import { expect, onTestFinished, test, vi } from 'vitest';
import { paceOptimiser } from '../../../../app/cli/start/engine.ts';
import { HeapPolicy } from '../../../../app/cli/start/heap.ts';
import { Signal } from '../../../../runtime/index.ts';

vi.mock('node:v8', async (original) => ({ ...(await original()), setFlagsFromString: vi.fn() }));

const MIB = 1024 * 1024;
const TRAFFIC = { semiSpaceBytes: 4 * MIB, oldBytes: 30 * MIB, backlogBytes: MIB, areBuffersBusy: false };
const flags = (factor, percent) => `--semi-space-growth-factor=${factor} --heap-growing-percent=${percent}`;

function after(collections, changes = {}, policy = new HeapPolicy()) {
  return Array.from({ length: collections }, () => policy.flagsAfter({ ...TRAFFIC, ...changes })).at(-1);
}

test.each([
  ['a quiet broker may grow to the thrifty size', 100, { semiSpaceBytes: MIB }, flags(2, 40)],
  ['a burst gets no more than that', 48, {}, flags(1, 40)],
  ['steady traffic gets a roomy heap', 49, {}, flags(2, 0)],
  ['the young generation stops at 16 MiB', 49, { semiSpaceBytes: 16 * MIB }, flags(1, 0)],
  ['a backlog gets no room', 100, { backlogBytes: 25 * MIB }, flags(1, 40)],
  ['large bodies in flight get more', 1, { areBuffersBusy: true, backlogBytes: 64 * MIB }, flags(1, 400)],
  ['a backlog of large bodies does not', 1, { areBuffersBusy: true, backlogBytes: 65 * MIB }, flags(1, 40)],
  ['a large old generation grows little', 49, { areBuffersBusy: true, oldBytes: 129 * MIB }, flags(2, 40)],
])('%s', (_, collections, changes, wanted) => {
  expect(after(collections, changes)).toBe(wanted);
});

test('after a backlog, traffic must prove steady anew', () => {
  const policy = new HeapPolicy();
  after(49, {}, policy);
  after(1, { backlogBytes: 25 * MIB }, policy);
  expect([after(48, {}, policy), after(1, {}, policy)]).toEqual([flags(1, 40), flags(2, 0)]);
});

test.each([
  ['20.20.0', [12_000, 600_000, 12_000].map((bytes) => `--interrupt-budget=${bytes}`)],
  ['24.0.0', [100, 400, 100].map((calls) => expect.stringContaining(`maglev=${calls} `))],
  ['22.0.0', [undefined, undefined, undefined]],
])('a known Node optimises soon, but late until 10 s after the last loss of a broker: %s', (node, wanted) => {
  vi.useFakeTimers();
  vi.stubGlobal('process', Object.create(process, { versions: { value: { node } } }));
  onTestFinished(() => void vi.useRealTimers().unstubAllGlobals());
  const set = vi.mocked(setFlagsFromString).mockClear();
  const inForceAfter = (ms) => {
    vi.advanceTimersByTime(ms);
    return set.mock.lastCall?.[0];
  };
  const lost = new Signal();
  paceOptimiser({ lost });
  const atFirst = inForceAfter(0);
  lost.emit('b');
  vi.advanceTimersByTime(5000);
  lost.emit('c');
  expect([atFirst, inForceAfter(9999), inForceAfter(1)]).toEqual(wanted);
});
