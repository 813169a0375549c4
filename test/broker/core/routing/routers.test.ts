import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { HeadersRouter } from '../../../../broker/core/routing/headers-router.ts';
import { DirectRouter, FanoutRouter } from '../../../../broker/core/routing/router.ts';
import { TopicRouter } from '../../../../broker/core/routing/topic-router.ts';
import { encodeTable } from '../../../../broker/codec/amqp091/index.ts';

const SEEDED = { seed: 20_912, numRuns: 400 };

function route(router, key, headers = new Map()) {
  const matched = [];
  router.route(key, { headers: () => headers, matched: (binding) => matched.push(binding.id) });
  return matched.sort((a, b) => a - b);
}

/** Binds, unbinds and publishes at random, and compares each publish with a scan of the live bindings. */
function agreesWith(Router, bindings, messages, naive) {
  const step = fc.oneof(
    { arbitrary: fc.record({ bind: bindings }), weight: 2 },
    { arbitrary: fc.record({ unbind: fc.nat() }), weight: 1 },
    { arbitrary: fc.record({ publish: messages }), weight: 3 },
  );
  let matches = 0;
  const property = fc.property(fc.array(step, { size: 'medium' }), (steps) => {
    const router = new Router();
    const [live, routed, scanned] = [[], [], []];
    for (const [id, { bind, unbind, publish }] of steps.entries()) {
      if (bind) {
        live.push({
          id,
          routingKey: bind.key,
          table: bind.table,
          arguments: encodeTable(bind.table ?? new Map()),
        });
        router.add(live.at(-1));
      } else if (publish) {
        const expected = live.filter((binding) => naive(binding, publish)).map((binding) => binding.id);
        routed.push(route(router, publish.key, publish.table));
        scanned.push(expected);
        matches += expected.length;
      } else if (live.length > 0) router.remove(live.splice(unbind % live.length, 1)[0]);
    }
    expect(routed).toEqual(scanned);
  });
  fc.assert(property, SEEDED);
  return matches;
}

const keysOf = (...words) =>
  fc.record({ key: fc.array(fc.constantFrom(...words), { maxLength: 5 }).map((some) => some.join('.')) });
const wordsOf = (key) => (key === '' ? [] : key.split('.'));

function topicMatches([first, ...pattern], words) {
  if (first === undefined) return words.length === 0;
  if (first === '#')
    return (
      topicMatches(pattern, words) || (words.length > 0 && topicMatches([first, ...pattern], words.slice(1)))
    );
  return words.length > 0 && (first === '*' || first === words[0]) && topicMatches(pattern, words.slice(1));
}

const fields = fc.constantFrom(
  { type: 'b', value: 1 },
  { type: 'l', value: 1n },
  { type: 'I', value: 2 },
  { type: 'd', value: 1 },
  { type: 'S', value: Buffer.from('1') },
  { type: 'S', value: Buffer.from('true') },
  { type: 't', value: true },
  { type: 'V', value: null },
);
const entries = fc.array(fc.tuple(fc.constantFrom('a', 'b', 'x-c'), fields), { maxLength: 3 });
const modes = fc.constantFrom(undefined, 'all', 'any', 'all-with-x', 'any-with-x');

function headersMatch(wanted, headers) {
  const family = (field) => ('blI'.includes(field.type) ? 'integer' : field.type);
  const mode = String(wanted.get('x-match')?.value ?? 'all');
  const results = [];
  for (const [name, field] of wanted) {
    if (name === 'x-match' || (name === 'x-c' && !mode.includes('with-x'))) continue;
    const given = headers.get(name);
    const equal = given && family(given) === family(field) && String(given.value) === String(field.value);
    results.push(field.type === 'V' ? given !== undefined : equal);
  }
  return mode.includes('any') ? results.some(Boolean) : results.every(Boolean);
}

describe('a router agrees with its naive twin', () => {
  test('direct', () => {
    const keys = keysOf('a', '#');
    expect(
      agreesWith(DirectRouter, keys, keys, (binding, { key }) => binding.routingKey === key),
    ).toBeGreaterThan(500);
  });

  test('fanout', () => {
    expect(agreesWith(FanoutRouter, keysOf('a', 'b'), keysOf('a', 'b'), () => true)).toBeGreaterThan(500);
  });

  test('topic', () => {
    const naive = (binding, { key }) => topicMatches(wordsOf(binding.routingKey), wordsOf(key));
    const patterns = keysOf('a', 'b', '', '*', '#', 'a*');
    expect(agreesWith(TopicRouter, patterns, keysOf('a', 'b', '', '#', '*'), naive)).toBeGreaterThan(500);
  });

  test('headers', () => {
    const bindings = fc.tuple(entries, modes).map(([some, mode]) => ({
      key: '',
      table: new Map(mode ? [...some, ['x-match', { type: 'S', value: Buffer.from(mode) }]] : some),
    }));
    const messages = entries.map((some) => ({ key: 'ignored', table: new Map(some) }));
    const naive = (binding, message) => headersMatch(binding.table, message.table);
    expect(agreesWith(HeadersRouter, bindings, messages, naive)).toBeGreaterThan(500);
  });
});

test('a topic pattern that would backtrack for ever is matched', () => {
  const router = new TopicRouter();
  router.add({ id: 1, routingKey: `${'#.'.repeat(120)}z` });
  router.add({ id: 2, routingKey: `${'#.a.'.repeat(60)}z` });
  expect(route(router, `${'a.'.repeat(126)}y`)).toEqual([]);
  expect(route(router, `${'a.'.repeat(126)}z`)).toEqual([1, 2]);
});

test('the topic trie keeps nothing of removed bindings', () => {
  const router = new TopicRouter();
  const bindings = ['a.b.c', 'a.*.c', 'a.#', '#.#', '', 'a'].map((routingKey) => ({ routingKey }));
  for (const binding of bindings) router.add(binding);
  expect(router.root.unused).toBe(false);
  for (const binding of bindings) router.remove(binding);
  expect(router.root.unused).toBe(true);
});
