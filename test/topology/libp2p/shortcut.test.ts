import { expect, test, vi } from 'vitest';
import { seededRandom } from '../../../runtime/index.ts';
import { socketOf } from '../../../topology/libp2p/tuning.ts';
import { connected, real } from './real.ts';

/** Around the lengths at which Noise changes its cipher's code, and at which a write needs a second Noise message. */
const LENGTHS = [1, 100, 1187, 1188, 1189, 20_000, 65_506, 65_507, 65_508, 200_000];

test.for([
  ['both ends', true],
  ['only one end', false],
])(
  'writes of any length keep their order past many windows, with the shortcut at %s',
  async ([, isAtBoth]) => {
    const network = real();
    const { near, far } = await connected(network);
    if (!isAtBoth) {
      far.connection.shortcut = undefined;
      delete far.connection.connection.maConn.onData;
    }
    const random = seededRandom(1);
    const sent = Array.from({ length: 400 }, (_, index) =>
      Buffer.alloc(LENGTHS[random.below(LENGTHS.length)], `<${index}>`),
    );
    const whole = Buffer.concat(sent);
    expect(whole.length).toBeGreaterThan(3 * 4 * 2 ** 20);
    for (const end of [near, far]) for (const bytes of sent) end.connection.send(bytes);
    await expect
      .poll(() => [near.bytes, far.bytes], { timeout: 20_000 })
      .toEqual([whole.length, whole.length]);
    for (const { parts } of [near, far]) expect(Buffer.concat(parts).equals(whole)).toBe(true);
  },
);

test("a link's writes pass by libp2p's streams at both ends", async () => {
  const network = real();
  const { near, far } = await connected(network);
  const spies = [vi.spyOn(near.connection.stream, 'send'), vi.spyOn(far.connection.stream, 'onData')];
  for (const length of [10, 65_000]) near.connection.send(Buffer.alloc(length));
  await network.until(() => far.bytes === 65_010);
  for (const spy of spies) expect(spy).not.toHaveBeenCalled();
});

test.for([0, 5, 100, 5000])(
  'a forged Noise message of %i bytes ends the connection, unread',
  async (length) => {
    const network = real();
    const { near, far } = await connected(network);
    const forged = Buffer.alloc(2 + length, 7);
    forged.writeUInt16BE(length);
    socketOf(near.connection.connection)!.write(forged);
    near.connection.send(Buffer.from('after'));
    await network.until(() => far.closes === 1);
    expect(far.bytes).toBe(0);
  },
);
