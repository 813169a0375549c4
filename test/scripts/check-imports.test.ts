import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryDirectory } from '../support/directory.ts';
import { launch, ROOT } from '../support/program.ts';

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
  ['broker/new/a.ts', '', 'broker/new/a.ts: add broker/new to scripts/check-imports.js'],
])('%s with %j', async (file, source, problem) => {
  const root = temporaryDirectory();
  mkdirSync(dirname(join(root, file)), { recursive: true });
  writeFileSync(join(root, file), source);
  const { status, stderr } = await launch([process.execPath, join(ROOT, 'scripts/check-imports.js'), root])
    .ended;
  expect([stderr.trim(), status]).toEqual([problem, problem === '' ? 0 : 1]);
});
