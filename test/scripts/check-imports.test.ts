import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryDirectory } from '../support/directory.ts';
import { launch, ROOT } from '../support/program.ts';

/** Checks a tree of these files. Each folder gets a proper index.ts, unless the files have one. */
async function expectProblem(files: Record<string, string>, problem: string) {
  const root = temporaryDirectory();
  const indexes = Object.keys(files).map((file) => [`${dirname(file)}/index.ts`, '/** A purpose. */']);
  for (const [file, source] of [...indexes, ...Object.entries(files)]) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), source);
  }
  const { status, stderr } = await launch([process.execPath, join(ROOT, 'scripts/check-imports.js'), root])
    .ended;
  expect([stderr.trim(), status]).toEqual([problem, problem === '' ? 0 : 1]);
}

test.each([
  ['broker/core/a.ts', "import { a } from '../../topology/index.ts';", ''],
  [
    'topology/a.ts',
    "\nimport type {\n  A,\n} from '../broker/index.ts';",
    'topology/a.ts:4: topology must not import broker',
  ],
  [
    'recovery/a.ts',
    "await import('../proposer/index.ts');",
    'recovery/a.ts:1: recovery must not import proposer',
  ],
  [
    'app/cli/a.ts',
    "export * from '../../runtime/clock.ts';",
    'app/cli/a.ts:1: import runtime/index.ts, not runtime/clock.ts',
  ],
  [
    'app/a.ts',
    "import { a } from '../topology/libp2p/index.ts';",
    'app/a.ts:1: import topology/index.ts, not topology/libp2p/index.ts',
  ],
  ['broker/a.ts', 'await import(`../recovery/index.ts`);', 'broker/a.ts:1: broker must not import recovery'],
  ['broker/model/a.ts', "import type { A } from '../../topology/index.ts';", ''],
  [
    'broker/store/a.ts',
    "import { a } from '../../topology/index.ts';",
    'broker/store/a.ts:1: broker/store must not import topology',
  ],
  ['broker/new/index.ts', '/** New. */', 'broker/new/index.ts: add broker/new to scripts/check-imports.js'],
  ['app/a.ts', "import { a } from './http/a.ts';", 'app/a.ts:1: import app/http/index.ts, not app/http/a.ts'],
  ['app/a.ts', "import * as features from '../features/index.ts';", ''],
  [
    'app/a.ts',
    "import { a } from '../features/one/index.ts';",
    'app/a.ts:1: app must not import features/one',
  ],
  [
    'features/one/a.ts',
    "import { a } from '../two/index.ts';",
    'features/one/a.ts:1: features/one must not import features/two',
  ],
  ['runtime/index.ts', 'export {};', 'runtime: needs an index.ts that starts by saying what it is for'],
])('%s with %j', (file, source, problem) => expectProblem({ [file]: source }, problem));

test('a cycle is found, also one of types', () =>
  expectProblem(
    { 'runtime/a.ts': "import type { B } from './b.ts';", 'runtime/b.ts': "import { a } from './a.ts';" },
    'a cycle: runtime/a.ts > runtime/b.ts > runtime/a.ts',
  ));

test.each([
  [24, ''],
  [25, 'runtime: has over 25 files: split it'],
])('a folder of %i files beside its index', (count, problem) =>
  expectProblem(
    Object.fromEntries(Array.from({ length: count }, (_, at) => [`runtime/${at}.ts`, ''])),
    problem,
  ),
);
