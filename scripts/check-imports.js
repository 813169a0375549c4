// Checks the shape of the source: which part may import which, that a folder is entered only through its index.ts,
// that no imports form a cycle, and that each folder is small and says what it is for.
// Usage: node scripts/check-imports.js [ROOT]
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, posix, sep } from 'node:path';

/** What each part stands on. It may also import whatever those may. Each folder in features/ is a `feature`. */
const STANDS_ON = {
  runtime: [],
  topology: ['runtime'],
  recovery: ['topology'],
  landmark: ['recovery'],
  proposer: ['recovery'],
  'broker/model': ['runtime'],
  'broker/codec': ['broker/model'],
  'broker/store': ['broker/model'],
  'broker/federation': ['broker/store', 'topology'],
  'broker/query': ['broker/codec'],
  'broker/core': ['broker/federation', 'broker/query'],
  'broker/protocols': ['broker/core'],
  broker: ['broker/protocols'],
  stack: ['broker', 'landmark', 'proposer'],
  bench: ['stack'],
  app: ['bench'],
  feature: ['app'],
  features: ['feature'],
};

/**
 * What a part may import without passing that on. A placement names brokers, but the store needs no network. The
 * program and the benchmarks read the list of features, and know no single one.
 */
const BORROWS = { 'broker/model': ['topology'], app: ['features'], bench: ['features'] };

/** Parts that other parts may also enter through a subfolder's index.ts, so that they load only what they use. */
const OPEN_PARTS = ['runtime', 'broker/codec', 'broker/query', 'broker/protocols', 'bench', 'app'];

const MOST_FILES = 25;
const IMPORT = /(\bfrom|\bimport)\s*(\()?\s*['"`](\.\.?\/[^'"`]+)['"`]/g;

const root = process.argv[2] ?? join(import.meta.dirname, '..');
const read = (file) => readFileSync(join(root, file), 'utf8');
const isIndex = (file) => /\/index\.tsx?$/.test(file);
const kindOf = (part) => (part.startsWith('features/') ? 'feature' : part);

function partOf(file) {
  const folders = file.split('/').slice(0, -1);
  return folders.slice(0, ['broker', 'features'].includes(folders[0]) ? 2 : 1).join('/');
}

function standsOn(kind, other) {
  return STANDS_ON[kind].some((below) => below === other || standsOn(below, other));
}

function importsOf(file) {
  const source = read(file);
  return [...source.matchAll(IMPORT)]
    .map((found) => ({
      target: posix.join(posix.dirname(file), found[3]),
      isLazy: found[2] !== undefined,
      line: source.slice(0, found.index).split('\n').length,
    }))
    .filter(({ target }) => /\.tsx?$/.test(target));
}

function objection(file, { target, isLazy }) {
  const [from, to] = [partOf(file), partOf(target)];
  const folder = posix.dirname(target);
  if (from === to) {
    // A file that is loaded on first use can't be exported by an index, which would load it at once.
    const isAllowed = isLazy || isIndex(target) || file.startsWith(`${folder}/`);
    return isAllowed ? undefined : `import ${folder}/index.ts, not ${target}`;
  }
  if (!standsOn(kindOf(from), kindOf(to)) && !BORROWS[from]?.includes(to))
    return `${from} must not import ${to}`;
  const entry = OPEN_PARTS.includes(to) ? folder : to;
  return isIndex(target) && folder === entry ? undefined : `import ${entry}/index.ts, not ${target}`;
}

function importProblems(file, imports) {
  if (!(kindOf(partOf(file)) in STANDS_ON))
    return [`${file}: add ${partOf(file)} to scripts/check-imports.js`];
  return imports.flatMap((each) => {
    const problem = objection(file, each);
    return problem === undefined ? [] : [`${file}:${each.line}: ${problem}`];
  });
}

/** A depth-first search. Imports of types and lazy imports count too: they tie two files together just as much. */
function cycleProblems(graph) {
  const problems = [];
  const finished = new Set();
  const visit = (file, path) => {
    if (path.includes(file))
      problems.push(`a cycle: ${[...path.slice(path.indexOf(file)), file].join(' > ')}`);
    else if (!finished.has(file)) {
      for (const target of new Set(graph.get(file)?.map((each) => each.target)))
        visit(target, [...path, file]);
      finished.add(file);
    }
  };
  for (const file of graph.keys()) visit(file, []);
  return problems;
}

function folderProblems(folder, files) {
  const own = files.filter((file) => posix.dirname(file) === folder);
  const index = own.find(isIndex);
  return [
    ...(own.length > MOST_FILES ? [`${folder}: has over ${MOST_FILES} files: split it`] : []),
    ...(index && read(index).startsWith('/**')
      ? []
      : [`${folder}: needs an index.ts that starts by saying what it is for`]),
  ];
}

const files = Object.keys(STANDS_ON)
  .filter((part) => !part.includes('/') && existsSync(join(root, part)))
  .flatMap((part) => readdirSync(join(root, part), { recursive: true }).map((file) => join(part, file)))
  .filter((file) => /\.tsx?$/.test(file))
  .map((file) => file.replaceAll(sep, '/'));
const graph = new Map(files.map((file) => [file, importsOf(file)]));
const problems = [
  ...files.flatMap((file) => importProblems(file, graph.get(file))),
  ...cycleProblems(graph),
  ...[...new Set(files.map((file) => posix.dirname(file)))].flatMap((folder) =>
    folderProblems(folder, files),
  ),
];
for (const problem of problems) console.error(problem);
console.log(`Checked the imports of ${files.length} files: ${problems.length} wrong.`);
process.exitCode = problems.length === 0 ? 0 : 1;
