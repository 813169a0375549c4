import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { waitFor } from '../../../bench/index.ts';
import { temporaryDirectory } from '../../support/directory.ts';
import { launch, PROGRAM, ROOT } from '../../support/program.ts';

const PARENT = `
import { Cluster } from './bench/cluster/cluster.ts';
const cluster = await Cluster.start({ program: process.argv[2], names: ['running', 'frozen'] });
cluster.broker('frozen').freeze();
console.log(JSON.stringify({ directory: cluster.directory, pids: cluster.brokers.map(({ pid }) => pid) }));
`;

function isAlive(pid) {
  try {
    process.kill(pid, 0);
    // In a container without an init, nobody collects a dead orphan.
    return process.platform !== 'linux' || !readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') Z ');
  } catch {
    return false;
  }
}

test('no broker and no data outlives a parent that is killed', async () => {
  const outfile = join(temporaryDirectory(), 'parent.mjs');
  buildSync({
    stdin: { contents: PARENT, resolveDir: ROOT },
    bundle: true,
    format: 'esm',
    platform: 'node',
    outfile,
  });
  const parent = launch([process.execPath, outfile, PROGRAM]);
  const { directory, pids } = JSON.parse(await waitFor('the cluster', () => parent.output.stdout));
  expect([...pids.map(isAlive), existsSync(directory)]).toEqual([true, true, true]);

  parent.child.kill('SIGKILL');
  await expect.poll(() => [...pids.map(isAlive), existsSync(directory)]).toEqual([false, false, false]);
});
