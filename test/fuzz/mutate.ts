/** Small changes to valid samples, so that most cases get past a parser's first check. */
import type { Random } from '../../runtime/index.ts';

export const pick = <Item>(random: Random, items: readonly Item[]) => items[random.below(items.length)]!;

const EDGE_BYTES = [0, 1, 2, 0x40, 0x7f, 0x80, 0xfe, 0xff];
/** Huge counts and lengths: as 32 bits, as a link's integer, and the floats NaN and infinity. */
const EDGE_RUNS = ['ffffffff', '7fffffff', '00ffffff', 'ffffffff0f', 'ffffffffffffff0f', 'f87f', 'f07f'].map(
  (digits) => Buffer.from(digits, 'hex'),
);

function changeBytes(bytes: Buffer, random: Random, donor: Buffer) {
  const at = random.below(bytes.length);
  const replace = (count: number, part: Buffer) =>
    Buffer.concat([bytes.subarray(0, at), part, bytes.subarray(at + count)]);
  const from = random.below(donor.length);
  const piece = donor.subarray(from, from + 1 + random.below(24));
  const kind = random.below(16);
  if (kind < 3) bytes[at] = pick(random, EDGE_BYTES);
  else if (kind < 5) bytes[at] = random.below(256);
  else if (kind < 7) bytes[at] ^= 1 << random.below(8);
  else if (kind < 9) bytes[at] += random.below(7) - 3;
  else if (kind < 10) pick(random, EDGE_RUNS).copy(bytes, at);
  else if (kind < 11) piece.copy(bytes, at);
  else if (kind < 13) return replace(1, pick(random, EDGE_RUNS));
  else if (kind < 14) return replace(1 + random.below(8), Buffer.alloc(0));
  else if (kind < 15) return replace(0, piece);
  else return bytes.subarray(0, at);
  return bytes;
}

const changeCount = (random: Random) => 1 + random.below(1 + random.below(4));

/** A changed copy. Pieces of the donor may be put into it. */
export function mutateBytes(sample: Buffer, random: Random, donor = sample) {
  let bytes: Buffer = Buffer.from(sample);
  for (let count = changeCount(random); count > 0; count--) bytes = changeBytes(bytes, random, donor);
  return bytes;
}

const ODD_WORDS = [
  ...[
    '0',
    '-1',
    '1e999',
    '0.0000001',
    '4294967296',
    '9007199254740993',
    '99999999999999999999',
    'nan',
    'inf',
  ],
  ...['__proto__', 'constructor', 'toString', 'null', 'true', '[]', '{}', '""', '1979-05-27'],
  ...['\0', '\n', '\\', '\ud800', '\u{1f600}', '\ufeff', '\u00a0', 'İ'],
];
const WORD = /[\w-]+|[^]/gu;
const QUOTED_OR_WORD = /"[^"\n]*"|'[^'\n]*'|[\w-]+|[^]/gu;
/** A word that is swapped for one of its own sort mostly leaves the grammar whole. */
const SORTS = [/^-?\d/, /^"./, /^'./, /^\w/];

/** Changes texts by the word, with the samples' own words, and now and then repeats a part thousands of times. */
export function textMutator(samples: readonly string[]) {
  const split = [WORD, QUOTED_OR_WORD].flatMap((by) => samples.map((text) => text.match(by) as string[]));
  const known = [
    ...new Set([...split.flat(), ...ODD_WORDS, ...ODD_WORDS.map((word) => JSON.stringify(word))]),
  ];
  const alike = Object.fromEntries(
    SORTS.map((sort) => [sort.source, known.filter((word) => sort.test(word))]),
  );
  const likeOf = (word: string) => alike[SORTS.find((sort) => sort.test(word))?.source ?? ''] ?? known;
  return (random: Random) => {
    const words = pick(random, split).slice();
    for (let count = changeCount(random); count > 0; count--) {
      const [at, length, kind] = [random.below(words.length), 1 + random.below(4), random.below(16)];
      const donor = pick(random, split);
      const from = random.below(donor.length);
      if (kind >= 8) {
        const next = words.findIndex((word, index) => index >= at && /\w/.test(word));
        if (next >= 0) words[next] = pick(random, likeOf(words[next]));
      } else if (kind < 2) words[at] = pick(random, known);
      else if (kind < 4) words[at] = pick(random, ODD_WORDS);
      else if (kind < 5) words.splice(at, length);
      else if (kind < 7) words.splice(at, random.below(2) * length, ...donor.slice(from, from + 2 * length));
      else {
        const times = random.below(200) === 0 ? 3000 : random.below(4) === 0 ? 40 : 1;
        const part = words.slice(at, at + length).join('');
        words.splice(at, 0, part.slice(0, 40).repeat(times));
      }
    }
    return words.join('');
  };
}
