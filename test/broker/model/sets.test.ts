import { expect, test } from 'vitest';
import { IdSet, idSetCodec, RangeSet } from '../../../broker/model/index.ts';
import { type Random, schema, seededRandom } from '../../../runtime/index.ts';

/** The runs of ones in [from, to), as start, end, start, end… */
function runsOf(flags: Uint8Array, base: number, from = 0, to = flags.length) {
  const bounds: number[] = [];
  for (let index = from; index <= to; index++) {
    const isSet = index < to && flags[index] === 1;
    if (isSet !== (bounds.length % 2 === 1)) bounds.push(base + index);
  }
  return bounds;
}

test.each([
  { span: 40, base: 0, steps: 3000 },
  // Ragged enough for many chunks, with some edits that cross them.
  { span: 6000, base: 0, steps: 12_000 },
  { span: 6000, base: 2 ** 53 - 6002, steps: 12_000 },
])('a RangeSet of $span numbers from $base matches a row of flags', ({ span, base, steps }) => {
  const random = seededRandom(span + (base % 1000));
  const set = new RangeSet();
  const flags = new Uint8Array(span);
  let mostRanges = 0;
  for (let step = 0; step < steps; step++) {
    const start = random.below(span);
    const end = Math.min(span, start + random.below(random.below(400) === 0 ? span / 2 : 3));
    const isAdd = random.below(2) === 0;
    if (isAdd) set.add(base + start, base + end);
    else set.remove(base + start, base + end);
    flags.fill(isAdd ? 1 : 0, start, end);
    if (step % Math.ceil(span / 100) > 0) continue;
    const [all, within]: number[][] = [[], []];
    const from = random.below(span);
    const to = from + random.below(span - from + 1);
    set.forEach((...bounds) => all.push(...bounds));
    set.forEachWithin(base + from, base + to, (...bounds) => within.push(...bounds));
    const next = (index: number) => (flags.includes(1, index) ? base + flags.indexOf(1, index) : -1);
    expect(all.join()).toBe(runsOf(flags, base).join());
    expect(within.join()).toBe(runsOf(flags, base, from, to).join());
    expect([set.size, set.first(), set.next(base + from), set.has(base + from)]).toEqual([
      flags.reduce((sum, flag) => sum + flag, 0),
      next(0),
      next(from),
      flags[from] === 1,
    ]);
    mostRanges = Math.max(mostRanges, all.length / 2);
  }
  expect(mostRanges).toBeGreaterThan(span / 15);
});

test('a RangeSet does not have -1, its word for none', () => {
  expect(new RangeSet().has(-1)).toBe(false);
});

function someIds(random: Random) {
  const ids = new IdSet();
  const twin = new Set<string>();
  for (let left = random.below(14); left > 0; left--) {
    const source = [0, 7, 2 ** 53 - 1][random.below(3)];
    const start = random.below(40);
    const end = start + random.below(10);
    const isAdd = random.below(4) > 0;
    ids[isAdd ? 'add' : 'remove'](source, start, end);
    for (let counter = start; counter < end; counter++)
      twin[isAdd ? 'add' : 'delete'](`${source}:${counter}`);
  }
  return { ids, names: Array.from(twin) };
}

function expectIds(ids, names: string[]) {
  const found: string[] = [];
  ids.forEach((source, counter) => found.push(`${source}:${counter}`));
  const distinct = Array.from(new Set(names)).sort();
  expect(found.sort().join()).toBe(distinct.join());
  const sources = new Set(names.map((name) => name.split(':')[0]));
  expect([ids.size, ids.sources.size]).toEqual([distinct.length, sources.size]);
}

test('an IdSet matches a set of names', () => {
  const random = seededRandom(1);
  for (let round = 0; round < 500; round++) {
    const [a, b, c] = [someIds(random), someIds(random), someIds(random)];
    const onlyA = a.names.filter((name) => !b.names.includes(name));
    const common = a.names.filter((name) => b.names.includes(name));
    const alone = onlyA.filter((name) => !c.names.includes(name));
    expectIds(a.ids.intersect(b.ids), common);
    expectIds(a.ids.without(b.ids, c.ids), alone);
    expectIds(schema.decode(idSetCodec, schema.encode(idSetCodec, a.ids)), a.names);
    const changed = a.ids.clone();
    changed.addAll(b.ids);
    expectIds(changed, [...a.names, ...b.names]);
    changed.removeAll(b.ids);
    expectIds(changed, onlyA);
    changed.addAll(changed);
    expectIds(changed, onlyA);
    changed.removeAll(changed);
    expectIds(changed, []);
    expectIds(a.ids, a.names);
    expect(a.ids.has(7, round % 50)).toBe(a.names.includes(`7:${round % 50}`));
  }
});
