/** Needs root and iproute2: mDNS is multicast, so it runs only between two namespaces made for it. */
import { execFileSync, spawn } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { temporaryDirectory } from '../support/directory.ts';

const ip = (command) => execFileSync('ip', command.split(' '));

async function bundlePeer() {
  const directory = temporaryDirectory();
  const outfile = join(directory, 'peer.mjs');
  const js = "import { createRequire as make } from 'node:module'; const require = make(import.meta.url);";
  const entryPoints = [fileURLToPath(new URL('mdns-peer.ts', import.meta.url))];
  await build({ entryPoints, outfile, bundle: true, platform: 'node', format: 'esm', banner: { js } });
  return outfile;
}

test('two brokers on one network find each other without a join address, and exit when stopped', async () => {
  const program = await bundlePeer();
  const spaces = ['a', 'b'].map((name) => `oigy-mdns-${process.pid}-${name}`);
  for (const space of spaces) {
    ip(`netns add ${space}`);
    onTestFinished(() => void ip(`netns delete ${space}`));
  }
  ip(`-n ${spaces[0]} link add wire type veth peer name wire netns ${spaces[1]}`);
  const peers = spaces.map((space, index) => {
    const host = `10.74.0.${index + 1}`;
    for (const step of [
      `addr add ${host}/24 dev wire`,
      'link set wire up',
      'link set lo up',
      'route add default dev wire',
    ])
      ip(`-n ${space} ${step}`);
    const command = ['netns', 'exec', space, process.execPath, program, 'ab'[index], host];
    const peer = { child: spawn('ip', command, { stdio: ['pipe', 'pipe', 'inherit'] }), output: '' };
    peer.child.stdout.on('data', (text) => (peer.output += text));
    onTestFinished(() => void peer.child.kill('SIGKILL'));
    return peer;
  });
  await expect.poll(() => peers.map(({ output }) => output.split('\n')[0])).toEqual(['b', 'a']);
  for (const { child } of peers) child.stdin.end();
  await expect.poll(() => peers.map(({ child }) => child.exitCode)).toEqual([0, 0]);
});
