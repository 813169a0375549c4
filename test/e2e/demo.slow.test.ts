import { expect, test } from 'vitest';
import { declareDurableQueue } from '../../bench/index.ts';
import { oigy } from '../support/program.ts';

function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

const pidsIn = (story) => [...story.matchAll(/pid (\d+)/g)].map((found) => Number(found[1]));

test('--once tells the story of a recovery, loses nothing, and leaves no broker running', async () => {
  const { status, stdout, stderr } = await oigy(['demo', '--once']).ended;
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  for (const part of [
    /[bc] noticed/,
    /[bc] proposed [bc]/,
    /[bc] arbitrated/,
    /paused for \d+ ms/,
    /Nothing was lost/,
  ])
    expect(stdout).toMatch(part);
  const count = (word) => Number(new RegExp(`${word} +([\\d,]+)`).exec(stdout)[1].replaceAll(',', ''));
  expect(count('confirmed')).toBeGreaterThan(1000);
  expect(count('delivered')).toBe(count('confirmed'));
  expect(pidsIn(stdout)).toHaveLength(4);
  expect(pidsIn(stdout).filter(isRunning)).toEqual([]);
});

test("without --once it stays up for the user's clients until Ctrl-C", async () => {
  const demo = oigy(['demo']);
  await expect.poll(() => demo.output.stdout, { timeout: 90_000 }).toContain('Ctrl-C');
  const urls = new Set(demo.output.stdout.match(/amqp:\/\/\S+/g));
  expect(urls.size).toBe(3);
  for (const url of urls) await declareDurableQueue(url, 'mine');
  const [, page] = /the console at (\S+)/.exec(demo.output.stdout);
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  const login = await fetch(`${page}api/session`, { method: 'POST', headers });
  expect(await login.json()).toMatchObject({ name: 'guest', administrator: true, demo: true });

  demo.child.kill('SIGINT');
  const { status, stdout } = await demo.ended;
  expect(status).toBe(0);
  expect(pidsIn(stdout).filter(isRunning)).toEqual([]);
});
