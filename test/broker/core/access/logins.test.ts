import { expect, test } from 'vitest';
import { Scheduler } from '../../../../bench/sim/scheduler.ts';
import { Logins } from '../../../../broker/core/access/logins.ts';
import { Passwords, passwordHashCodec } from '../../../../broker/core/access/passwords.ts';
import { schema, seededRandom, silentLog, sleep } from '../../../../runtime/index.ts';
import { REMOTE } from '../lone-core.ts';

test('where a hash takes longer than half a second, a refusal still takes as long whether or not the user exists', async () => {
  const clock = new Scheduler();
  const random = seededRandom(1);
  const slowly = (password, _salt, bytes) => sleep(clock, 800).then(() => Buffer.alloc(bytes, password));
  const passwords = new Passwords(random, slowly);
  const passwordHash = schema.encode(passwordHashCodec, await clock.finish(passwords.hash('secret')));
  const accounts = { users: { entries: new Map([['ann', { passwordHash, tags: [] }]]) } };
  const logins = new Logins({ clock, random, log: silentLog }, accounts, passwords);
  const refusalMs = async (name) => {
    const startMs = clock.now();
    await expect(clock.finish(logins.login(name, 'wrong', REMOTE))).rejects.toThrow('refused');
    return Math.round(clock.now() - startMs);
  };
  await refusalMs('ann');
  expect([await refusalMs('ann'), await refusalMs('nobody')]).toEqual([1200, 1200]);
});
