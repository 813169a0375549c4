import { randomBytes } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  afterShutOuts,
  authorityCodec,
  merged,
  MOST_SECRETS,
  newAuthority,
} from '../../../app/authority/authority.ts';
import { inForce, inForceOrNew, readKept, saveAuthority } from '../../../app/authority/index.ts';
import { DecodeError, schema } from '../../../runtime/index.ts';
import { merged as mergedRings, newKeyring, rotated } from '../../../topology/keys/keyring.ts';
import { temporaryDirectory } from '../../support/directory.ts';

const ring = newKeyring(randomBytes(32));
const rotate = (before) => rotated(before, randomBytes(32), ['a'], false);
const shutOut = (before) => rotated(before, randomBytes(32), ['a'], true);

test('rotations leave the authority alone, and each shut-out replaces it in the same way on every broker', () => {
  const first = newAuthority(ring);
  let rotatedOften = ring;
  for (let count = 0; count < 40; count++) rotatedOften = rotate(rotatedOften);
  expect(afterShutOuts(first, rotatedOften)).toEqual(first);

  const once = shutOut(ring);
  const twice = shutOut(rotate(once));
  const stepByStep = afterShutOuts(afterShutOuts(first, once), twice);
  expect(new Set(stepByStep.secrets.map((secret) => secret.toString('hex'))).size).toBe(3);
  // A broker that was away for both.
  expect(afterShutOuts(first, twice)).toEqual(stepByStep);
  expect(afterShutOuts(stepByStep, twice)).toEqual(stepByStep);
});

test('no secret that a thief can know stays in force', () => {
  const first = newAuthority(ring);
  const [here, there] = [shutOut(ring), shutOut(ring)];
  const [ours, theirs] = [afterShutOuts(first, here), afterShutOuts(first, there)];
  // Each island's thief was still a member of the other.
  const met = afterShutOuts(merged(ours, theirs), mergedRings(here, there));
  expect([...ours.secrets, ...theirs.secrets]).not.toContainEqual(met.secrets[0]);

  // It comes by way of a broker that was out of reach, and claims to be the oldest.
  const planted = { madeAtMs: 0, shutOuts: ['1', '2', '3'], secrets: [randomBytes(32)] };
  expect(afterShutOuts(merged(ours, planted), here).secrets[0]).not.toEqual(planted.secrets[0]);
});

test('brokers agree on the oldest authority, whatever the order in which they meet', () => {
  const authorities = fc.array(
    fc.nat(3).map((madeAtMs) => ({ ...newAuthority(ring), madeAtMs })),
    { minLength: 1, maxLength: 10 },
  );
  fc.assert(
    fc.property(authorities, (all) => {
      const [forwards, backwards] = [all, all.toReversed()].map((order) =>
        order.reduce((a, b) => merged(a, b)),
      );
      expect(forwards.secrets[0]).toEqual(backwards.secrets[0]);
      expect(forwards.madeAtMs).toBe(Math.min(...all.map(({ madeAtMs }) => madeAtMs)));
      expect(forwards.secrets).toHaveLength(Math.min(all.length, MOST_SECRETS));
    }),
  );
});

test.each([[[]], [[Buffer.alloc(31)]], [Array(MOST_SECRETS + 1).fill(Buffer.alloc(32))]])(
  'a malformed authority is refused (%#)',
  (secrets) => {
    const frame = schema.encode(authorityCodec, { madeAtMs: 0, shutOuts: [], secrets });
    expect(() => schema.decode(authorityCodec, frame)).toThrow(DecodeError);
  },
);

test("an authority that is kept from another federation certifies the new one, and isn't put in force", async () => {
  const [directory, first] = [temporaryDirectory(), newAuthority(ring)];
  await saveAuthority(directory, first, ring);
  const kept = await readKept(directory);
  expect(inForce(kept, rotate(ring))).toEqual(first);
  expect(inForceOrNew(kept, newKeyring(randomBytes(32))).secrets.slice(1)).toEqual(first.secrets);
});
