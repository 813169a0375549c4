/** Thousands of messages and large bodies. A backlog is a fixed number of messages, however slow the machine is. */
import { expect, test } from 'vitest';
import { CLEAN, generatorRig } from './rig.ts';

const { prepared } = await generatorRig();

test.each(
  ['0-9-1', '1.0'].flatMap((protocol) => [
    [protocol, 'backlog = 3000; prefetch = 100', 3000],
    [protocol, 'backlog = 3000; prefetch = 100; ack = "batch"; size = 12', 3000],
    [protocol, 'backlog = 6000; ack = "auto"; confirm = false; persistent = false', 6000],
    [protocol, 'backlog = 3; size = "1.5MB"', 3],
    [protocol, 'backlog = 100; routing = "fanout"; queues = 12', 1200],
  ]),
)('in AMQP %s, with %s, every message is accounted for', async (protocol, lines, total) => {
  const { generator, counts } = await prepared(`protocol = "${protocol}"; rate = 0; ${lines}`);
  await generator.end();
  await expect.poll(counts).toMatchObject({ ...CLEAN, sent: total, confirmed: total, delivered: total });
});

test.each(['queues = 120', 'routing = "topic"; queues = 3; bindings = 30'])(
  "with %s, a flood arrives whole and in each queue's order",
  async (lines) => {
    const { generator, counts } = await prepared(`rate = "max"; in-flight = 50; to = ["a"]; ${lines}`);
    await expect.poll(async () => (await counts()).delivered).toBeGreaterThan(500);
    await generator.end();
    const { sent } = await counts();
    await expect.poll(counts).toMatchObject({ ...CLEAN, delivered: sent });
  },
);
