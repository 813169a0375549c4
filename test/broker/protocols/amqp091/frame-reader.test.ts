import { expect, test } from 'vitest';
import { FrameReader } from '../../../../broker/protocols/amqp091/frame-reader.ts';
import { seededRandom } from '../../../../runtime/index.ts';
import { frame } from './raw-client.ts';

test('frames come out the same however the bytes are cut', () => {
  const random = seededRandom(7);
  for (let round = 0; round < 200; round++) {
    const payloads = Array.from({ length: 12 }, () =>
      random.bytes(random.below([2, 40, 5000][random.below(3)]!)),
    );
    const stream = Buffer.concat(payloads.map((payload, index) => frame(3, index, payload)));
    const reader = new FrameReader();
    const seen: string[] = [];
    for (let at = 0; at < stream.length; ) {
      const end = at + 1 + random.below([1, 9, 6000][random.below(3)]!);
      reader.push(stream.subarray(at, end));
      at = end;
      while ((at >= stream.length || random.below(4) > 0) && reader.next()) {
        const { buffer, offset, end } = reader.payload();
        const copy = Buffer.alloc(reader.size);
        reader.copyPayload(copy, 0);
        seen.push(`${reader.channel} ${buffer.toString('hex', offset, end)} ${copy.toString('hex')}`);
      }
    }
    expect(seen).toEqual(
      payloads.map((bytes, index) => `${index} ${bytes.toString('hex')} ${bytes.toString('hex')}`),
    );
  }
});
