/** `oigy bench` as users run it, where it needs no broker. */
import { expect, test } from 'vitest';
import { oigy } from '../support/program.ts';
import { bench } from './run-command.ts';

test('a built-in scenario can be listed and shown, and a mistake names its line', async () => {
  const [list, shown] = await Promise.all([
    oigy(['bench', '--list']).ended,
    oigy(['bench', '--show', 'failover']).ended,
  ]);
  expect(list.stdout).toMatch(/^failover +A queue's home fails/m);
  const line = shown.stdout.split('\n').indexOf('to = "c"') + 1;
  const { status, stderr } = await bench(shown.stdout.replace('to = "c"', 'to = "d"'));
  expect(stderr).toContain(`mine.toml line ${line}: to = "d" is not allowed`);
  expect(status).toBe(1);
});
