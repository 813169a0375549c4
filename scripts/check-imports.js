// Checks that imports point one way, and that a part is entered only through its index.ts.
// Usage: node scripts/check-imports.js [ROOT]
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, posix, sep } from 'node:path';

/** What each part stands on. It may also import whatever those may. */
const STANDS_ON = {
  runtime: [],
  topology: ['runtime'],
  recovery: ['topology'],
  landmark: ['recovery'],
  proposer: ['recovery'],
  'broker/model': ['runtime'],
  'broker/table': ['runtime'],
  'broker/store': ['broker/model'],
  'broker/federation': ['broker/store', 'topology'],
  'broker/convert': ['broker/model', 'broker/table'],
  'broker/selector': ['broker/convert'],
  'broker/content': ['broker/selector'],
  'broker/spaces': ['broker/content', 'broker/federation'],
  'broker/qos': ['broker/convert', 'broker/federation'],
  'broker/core': ['broker/qos', 'broker/spaces'],
  'broker/amqp091': ['broker/core'],
  'broker/amqp10': ['broker/core'],
  'broker/listener': ['broker/amqp091', 'broker/amqp10'],
  'broker/bridge': ['broker/amqp091', 'broker/amqp10'],
  broker: ['broker/bridge', 'broker/listener'],
  bench: ['broker', 'landmark', 'proposer'],
  app: ['bench'],
};

/** What a part may import without passing that on. A placement names brokers, and the store needs no network. */
const BORROWS = { 'broker/model': ['topology'] };

const IMPORT = /(?:\bfrom|\bimport)\s*\(?\s*['"`](\.\.?\/[^'"`]+)['"`]/g;

function partOf(file) {
  const folders = file.split('/').slice(0, -1);
  return folders.slice(0, folders[0] === 'broker' ? 2 : 1).join('/');
}

function mayImport(part, other) {
  return STANDS_ON[part].some((below) => below === other || mayImport(below, other));
}

function objection(file, target) {
  const [from, to] = [partOf(file), partOf(target)];
  if (from === to || target === 'package.json') return undefined;
  if (!mayImport(from, to) && !BORROWS[from]?.includes(to)) return `${from} must not import ${to}`;
  return target === `${to}/index.ts` ? undefined : `import ${to}/index.ts, not ${target}`;
}

function problemsIn(root, file) {
  if (!(partOf(file) in STANDS_ON)) return [`${file}: add ${partOf(file)} to scripts/check-imports.js`];
  const source = readFileSync(join(root, file), 'utf8');
  return [...source.matchAll(IMPORT)].flatMap((found) => {
    const problem = objection(file, posix.join(posix.dirname(file), found[1]));
    const line = source.slice(0, found.index).split('\n').length;
    return problem === undefined ? [] : [`${file}:${line}: ${problem}`];
  });
}

const root = process.argv[2] ?? join(import.meta.dirname, '..');
const files = Object.keys(STANDS_ON)
  .filter((part) => !part.includes('/') && existsSync(join(root, part)))
  .flatMap((part) => readdirSync(join(root, part), { recursive: true }).map((file) => join(part, file)))
  .filter((file) => /\.tsx?$/.test(file))
  .map((file) => file.replaceAll(sep, '/'));
const problems = files.flatMap((file) => problemsIn(root, file));
for (const problem of problems) console.error(problem);
console.log(`Checked the imports of ${files.length} files: ${problems.length} wrong.`);
process.exitCode = problems.length === 0 ? 0 : 1;
