import { describe, expect, test } from 'vitest';
import { Passwords } from '../../../../broker/core/access/passwords.ts';
import { seededRandom } from '../../../../runtime/index.ts';

describe('passwords', () => {
  test('equal passwords get different hashes, and only they verify', async () => {
    const passwords = new Passwords(seededRandom(1));
    const [one, two] = [await passwords.hash('secret'), await passwords.hash('secret')];
    expect(one.key).not.toEqual(two.key);
    expect([await passwords.verify('secret', one), await passwords.verify('Secret', one)]).toEqual([
      true,
      false,
    ]);
  });

  test('a thousand logins cost one hash', async () => {
    const passwords = new Passwords(seededRandom(2));
    const { salt, ...rest } = await passwords.hash('secret');
    let hashes = 0;
    const counted = Object.defineProperty(rest, 'salt', { get: () => (hashes++, salt) });
    const results = await Promise.all(Array.from({ length: 999 }, () => passwords.verify('secret', counted)));
    results.push(await passwords.verify('secret', counted));
    expect([results.every(Boolean), hashes]).toEqual([true, 1]);
  });
});
