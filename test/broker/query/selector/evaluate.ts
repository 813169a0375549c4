import { parseSelector } from '../../../../broker/query/selector/parser.ts';

const NAMES = {
  n: 5n,
  f: 2.5,
  s: "it's",
  yes: true,
  big: 2n ** 62n + 1n,
  'a-b': 1n,
  'größe.x': 1n,
  nan: Number.NaN,
};
/** The value of a selector for these names. */
export const evaluate = (text, names = NAMES) =>
  parseSelector(text)((name) => new Map(Object.entries(names)).get(name) ?? null);
