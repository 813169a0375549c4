/** The bodies that the cases publish. They follow from a seed, but for the time in a reading. */
import type { Random } from '../../runtime/index.ts';

const READING_BYTES = 200;
const SENSORS = 20;

/**
 * Makes JSON readings of 200 B, as weather sensors that report in turn would. Each has a random UUID, the time, a
 * counter, and values that drift with noise. The pressure's digits fill it up, so that it has no padding to compress.
 */
export function readings(random: Random): () => Buffer {
  const sensors = Array.from({ length: SENSORS }, () => ({
    name: `ws-${random.bytes(3).toString('hex')}`,
    count: 10_000 + random.below(50_000),
    level: random.float(),
  }));
  return () => {
    const sensor = sensors[random.below(SENSORS)] as (typeof sensors)[number];
    sensor.level = Math.min(1, Math.abs(sensor.level + (random.float() - 0.5) / 50));
    const value = (least: number, span: number, digits: number): string =>
      (least + span * (sensor.level + random.float() / 10)).toFixed(digits);
    const id = random
      .bytes(16)
      .toString('hex')
      .replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
    const start =
      `{"id":"${id}","sensor":"${sensor.name}","time":"${new Date().toISOString()}","seq":${sensor.count++},` +
      `"temp_c":${value(10, 20, 2)},"humidity":${value(30, 60, 1)},"wind_ms":${value(0, 9, 2)},` +
      `"battery_v":${value(3, 1, 2)},"hpa":`;
    return Buffer.from(`${start}${value(1000, 30, 12).slice(0, READING_BYTES - start.length - 1)}}`);
  };
}

/** Makes bodies that can't be compressed, as images are. */
export function noise(random: Random, bytes: number): () => Buffer {
  return () => {
    const body = Buffer.alloc(bytes + 3);
    for (let at = 0; at < bytes; at += 4) body.writeUInt32LE(random.below(2 ** 32), at);
    return body.subarray(0, bytes);
  };
}
