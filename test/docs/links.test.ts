/** Every link, anchor and source path in the Markdown files leads somewhere. */
import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { allOf, codeIn, filesUnder, ROOT, read, sources } from './manual.ts';

const MANUAL = filesUnder(['docs'], /\.md$/);
const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  'SECURITY.md',
  'CHANGELOG.md',
  'examples/README.md',
  ...MANUAL,
];
const FOLDERS = readdirSync(ROOT).filter((name) => !['dist', 'node_modules'].includes(name));

const proseOf = (page) => read(page).replace(/^ *```[^]*?^ *```/gm, '');

/** As GitHub makes them from the headings. */
function anchorsOf(page) {
  return allOf(/^#+ (.*)/gm, proseOf(page)).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

/** The links within the repository, as paths from its root. */
function linksOf(page) {
  return allOf(/\]\(([^):]+)\)/g, proseOf(page)).map((link) =>
    link.startsWith('#') ? page + link : join(dirname(page), link),
  );
}

function isBroken(target) {
  const [path, anchor] = target.split('#');
  return !existsSync(join(ROOT, path)) || (anchor !== undefined && !anchorsOf(path).includes(anchor));
}

/** Words in code spans that start with one of the root's folders. One with a placeholder such as NAME is no path. */
function pathsIn(page) {
  return codeIn(proseOf(page))
    .flatMap((span) => span.split(' '))
    .filter((word) => /^[\w.-]+\/[\w./-]*$/.test(word) && !/\bNAME\b/.test(word))
    .filter((word) => FOLDERS.includes(word.split('/')[0]));
}

test.each(PAGES)('the links, anchors and source paths of %s resolve', (page) => {
  expect([...linksOf(page), ...pathsIn(page)].filter(isBroken)).toEqual([]);
});

test("the manual's index links to every page", () => {
  const listed = ['docs/README.md', ...linksOf('docs/README.md')];
  expect(MANUAL.filter((page) => !listed.includes(page))).toEqual([]);
});

test('the pages that the source mentions exist', () => {
  const mentioned = [...sources().values()].flatMap((text) =>
    allOf(/\b(docs\/[\w./-]+\.md(?:#[\w-]+)?)/g, text),
  );
  expect(mentioned).not.toEqual([]);
  expect(mentioned.filter(isBroken)).toEqual([]);
});
