/** The reference lists each `x-` name and each metric of the source once, and no others. */
import { expect, test } from 'vitest';
import { allOf, codeIn, distinct, rowsOf, sources } from './manual.ts';

const SOURCE = [...sources().values()].join('\n');

/** An exchange type, and headers of HTTP. */
const NOT_ARGUMENTS = ['x-content', 'x-content-type-options', 'x-oigy-broker', 'x-oigy-session', 'x-reason'];

const listedIn = (page) =>
  rowsOf(page)
    .flatMap(({ cells }) => codeIn(cells[0]))
    .sort();

/** The source builds these names from parts, so a search for whole names misses them. */
function composedNames() {
  const [contract] = allOf(/const PREFIX = 'x-qos-';[^]*?const ARGUMENTS = \{([^}]*)\}/g, SOURCE);
  const deaths = allOf(/`x-\$\{\w+\}-(death-\w+)`/g, SOURCE);
  return [
    ...allOf(/^ {2}(\w+):/gm, contract).map((name) => `x-qos-${name}`),
    ...deaths.flatMap((name) => [`x-first-${name}`, `x-last-${name}`]),
  ];
}

test('arguments.md lists the x- names of the source', () => {
  const names = [...allOf(/(?<![\w-])(x-[a-z][a-z-]*[a-z])(?![\w-])/g, SOURCE), ...composedNames()];
  const isPrefix = (name) => name === 'x-qos';
  expect(listedIn('docs/reference/arguments.md')).toEqual(
    distinct(names).filter((name) => !NOT_ARGUMENTS.includes(name) && !isPrefix(name)),
  );
});

test('metrics.md lists the metrics of the source', () => {
  const names = allOf(/\b((?:oigy|process|nodejs)_\w+): \[/g, SOURCE);
  expect(listedIn('docs/reference/metrics.md')).toEqual(distinct(names));
});
