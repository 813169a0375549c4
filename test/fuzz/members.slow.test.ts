/** The frames with which the `members` target has ended brokers. A seed stops replaying one when the brokers change. */
import { expect, test } from 'vitest';
import { Kind } from '../../broker/federation/catalog/entry.ts';
import { gossipCodec } from '../../broker/federation/catalog/gossip.ts';
import { queueDefinition } from '../../broker/federation/definitions.ts';
import { opCodec } from '../../broker/federation/flow/ops.ts';
import { SharedBodies } from '../../broker/federation/flow/shared-bodies.ts';
import { IdSet } from '../../broker/model/index.ts';
import { Reader, schema, Writer } from '../../runtime/index.ts';
import { Service } from '../../topology/index.ts';
import { linkFrame } from '../../topology/wire.ts';
import { LINK, story, type FrameFilter } from './targets/links.ts';

const TOP = Number.MAX_SAFE_INTEGER;

/** Changes the first op of each frame, where `change` gives fields for it. */
function inOps(change: (op) => object | undefined): FrameFilter {
  return (service, frame) => {
    if (service !== Service.queues) return frame;
    const [input, out] = [new Reader(frame), new Writer()];
    try {
      out.byte(input.byte());
      out.uint(input.uint());
      const op = opCodec(new SharedBodies()).read(input);
      const fields = change(op);
      if (fields === undefined) return frame;
      opCodec(new SharedBodies()).write(out, { ...op, ...fields });
    } catch {
      // The frames of a queue's own lane start with a time.
      return frame;
    }
    return Buffer.concat([out.take(), input.raw(input.remaining)]);
  };
}

function vast(sources: number) {
  const ids = new IdSet();
  for (let source = 0; source < sources; source++) ids.add(100 + source, 3, TOP);
  return ids;
}

const FORGERIES: Record<string, FrameFilter> = {
  "a member's record whose next sequence would be 2^53": (service, frame) => {
    const read = service === LINK ? schema.decode(linkFrame, frame) : undefined;
    return read?.type === 'record' ? schema.encode(linkFrame, { ...read, sequence: TOP }) : frame;
  },
  'a message whose next sequence would be 2^53': inOps(({ type }) =>
    type === 'put' ? { sequence: TOP } : undefined,
  ),
  'a summary with a vast range of ids': inOps((op) => ('held' in op ? { held: vast(1) } : undefined)),
  'ranges of ids that add up past 2^53': inOps((op) => ('ids' in op ? { ids: vast(3) } : undefined)),
  'a consumer with a selector that does not parse': inOps(({ type, consumers }) =>
    type === 'attach' && consumers.length > 0
      ? { consumers: consumers.map((each) => ({ ...each, selector: '((' })) }
      : undefined,
  ),
  'an exclusive queue that has a standby': (service, frame) => {
    const gossip = service === Service.catalog ? schema.decode(gossipCodec, frame) : undefined;
    if (gossip?.type !== 'entries') return frame;
    const entries = gossip.entries.map((entry) => {
      if (entry.key[0] !== Kind.queue || !entry.live) return entry;
      const owner = { broker: entry.placement.home, boot: 1, connection: 1 };
      const definition = { ...schema.decode(queueDefinition, entry.value), owner };
      return { ...entry, value: schema.encode(queueDefinition, definition) };
    });
    return schema.encode(gossipCodec, { type: 'entries', entries });
  },
  'a queue with 33 million priorities': (service, frame) => {
    const name = 'x-max-priorityI';
    const at = service === Service.catalog ? frame.indexOf(name) : -1;
    return at < 0 ? frame : Buffer.from(frame).fill(2, at + name.length, at + name.length + 1);
  },
};

test.each(Object.keys(FORGERIES))('brokers survive %s', async (name) => {
  let forged = 0;
  for (const seed of [1, 2]) {
    const world = await story(seed, (service, frame) => {
      const sent = FORGERIES[name](service, frame);
      if (sent !== frame) forged++;
      return sent;
    });
    expect(world.runs).toHaveLength(3);
  }
  expect(forged).toBeGreaterThan(0);
});

test('a set of ids is exact again after its size has passed 2^53', () => {
  const ids = vast(3);
  ids.add(1, 0, 7);
  ids.removeAll(vast(3));
  const ranges: number[][] = [];
  ids.forEachRange((...range) => ranges.push(range));
  expect([ids.size, ranges]).toEqual([7, [[1, 0, 7]]]);
});
