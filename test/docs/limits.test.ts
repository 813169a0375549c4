/** The values in docs/reference/limits.md are those of the source's constants. */
import { expect, test } from 'vitest';
import { CONSTANTS, WITHOUT_CONSTANT } from './limit-constants.ts';
import { allOf, rowsOf, sources } from './manual.ts';

const SOURCES = [...sources()];
const ROWS = rowsOf('docs/reference/limits.md');
const CHECKED = Object.entries(CONSTANTS).flatMap(([section, rows]) =>
  Object.entries(rows).map(([start, constant]) => {
    const [place, name] = constant.split(' ');
    const row = ROWS.find((each) => each.section === section && each.cells[0].startsWith(start));
    return { section, start, place, name, row };
  }),
);

const HOUR_MS = 3_600_000;
const UNITS = {
  KiB: 2 ** 10,
  MiB: 2 ** 20,
  GiB: 2 ** 30,
  s: 1000,
  minute: 60_000,
  hour: HOUR_MS,
  year: 365 * 24 * HOUR_MS,
};

/** The figure with which a cell starts, in bytes, milliseconds or things. */
function documented(cell) {
  const [, digits, unit] = /^([\d,.]*\d)(?: (\w+?)s?\b)?/.exec(cell);
  return Number(digits.replaceAll(',', '')) * (UNITS[unit] ?? 1);
}

/** Evaluates the one definition of a name under a folder. Definitions are products of numbers and a few known names. */
function defined(place, name) {
  const [constant, property] = name.split('.');
  const definition = new RegExp(
    property ? `const ${constant}\\b.* = \\{[^}]*?\\b${property}: ([^,}]+)` : `const ${constant} = ([^;]+)`,
    'g',
  );
  const found = SOURCES.filter(([path]) => path.startsWith(place)).flatMap(([, text]) =>
    allOf(definition, text),
  );
  expect(found, `the definitions of ${name} in ${place}`).toHaveLength(1);
  return found[0].split('*').reduce((product, factor) => product * factorOf(factor.trim(), place), 1);
}

function factorOf(word, place) {
  if (/^\d/.test(word)) return Number(word.replaceAll('_', ''));
  return (
    { KIB: UNITS.KiB, MIB: UNITS.MiB }[word] ??
    defined(word === 'MAX_BODY_BYTES' ? 'broker/model' : place, word)
  );
}

test.each(CHECKED)('$section: $start is $name', ({ row, place, name }) => {
  expect(row).toBeDefined();
  expect(documented(row.cells[1])).toBe(defined(place, name));
});

test('every row is checked, or known to have no constant', () => {
  const unchecked = ROWS.filter((row) => !CHECKED.some((each) => each.row === row)).map(
    ({ cells }) => cells[0],
  );
  expect(
    unchecked.map((label) => WITHOUT_CONSTANT.find((start) => label.startsWith(start)) ?? label),
  ).toEqual(WITHOUT_CONSTANT);
});

test('every maximum and minimum in a limits.ts has a row', () => {
  const missing = SOURCES.filter(([path]) => path.endsWith('/limits.ts')).flatMap(([path, text]) =>
    [...allOf(/const ((?:MAX|MIN)_\w+) =/g, text), ...allOf(/^ {2}(\w+): \d/gm, text)]
      .filter(
        (name) =>
          !CHECKED.some((each) => each.name.split('.').at(-1) === name && path.startsWith(each.place)),
      )
      .map((name) => `${path} ${name}`),
  );
  expect(missing).toEqual([]);
});
