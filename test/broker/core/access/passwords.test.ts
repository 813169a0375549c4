import { describe, expect, test } from 'vitest';
import { Passwords } from '../../../../broker/core/access/passwords.ts';
import { scryptInThreadPool, seededRandom } from '../../../../runtime/index.ts';

describe('passwords', () => {
  test('equal passwords get different hashes, and only they verify', async () => {
    const passwords = new Passwords(seededRandom(1));
    const other = new Passwords(seededRandom(5));
    const [one, two] = [await other.hash('secret'), await other.hash('secret')];
    expect(one.key).not.toEqual(two.key);
    expect([await passwords.verify('secret', one), await passwords.verify('Secret', one)]).toEqual([
      true,
      false,
    ]);
  });

  test('a password that was just set costs no second hash', async () => {
    let hashes = 0;
    const passwords = new Passwords(seededRandom(4), (...job) => (hashes++, scryptInThreadPool(...job)));
    expect([await passwords.verify('secret', await passwords.hash('secret')), hashes]).toEqual([true, 1]);
  });

  test('a thousand logins cost one hash', async () => {
    const passwords = new Passwords(seededRandom(2));
    const { salt, ...rest } = await new Passwords(seededRandom(3)).hash('secret');
    let hashes = 0;
    const counted = Object.defineProperty(rest, 'salt', { get: () => (hashes++, salt) });
    const results = await Promise.all(Array.from({ length: 999 }, () => passwords.verify('secret', counted)));
    results.push(await passwords.verify('secret', counted));
    expect([results.every(Boolean), hashes]).toEqual([true, 1]);
  });
});
