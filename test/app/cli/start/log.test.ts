import { expect, test } from 'vitest';
import { readable } from '../../../../app/cli/start/log.ts';

test("a readable line keeps users' text from forging lines or moving the cursor", () => {
  const fields = { queue: 'a\nb', peer: '\u001b[2J\u009b', listen: ['x:1', 'y:2'], count: 3 };
  const line = readable(
    JSON.stringify({ level: 'warn', time: '2030-01-02T03:04:05.678Z', msg: 'seen', ...fields }),
  );
  expect(line).toMatch(/^\d\d:\d\d:05\.678 /);
  expect(line.slice(13)).toBe('warn  seen queue="a\\nb" peer=\\u001b[2J\\u009b listen=x:1,y:2 count=3');
});
