/** The two ends of a trunk, whose records are changed on the way. One end relays every flow back to the other. */
import type { Op } from '../../../broker/federation/flow/index.ts';
import { Segment } from '../../../broker/federation/flow/relay/segment.ts';
import { Decompressor } from '../../../broker/federation/flow/relay/trunk/compression.ts';
import { PartialStore, TrunkMultiplexer } from '../../../broker/federation/flow/relay/trunk/index.ts';
import { TaskScheduler } from '../../../broker/federation/scheduler.ts';
import { IdSet, Message, NO_TTL } from '../../../broker/model/index.ts';
import { SimProcess } from '../../../bench/sim/process.ts';
import { Scheduler } from '../../../bench/sim/scheduler.ts';
import { DecodeError, type Random } from '../../../runtime/index.ts';
import { mutateBytes, pick } from '../mutate.ts';
import { attempt, type Round } from '../target.ts';

const TRUNK = { peer: 'peer', bytesPerSecond: 8000, rttMs: 100, isSpent: false, wake() {} };
const COURSE = { destination: 1, hasFarLinkAhead: true, vhost: '/', isBulk: false };
const OPENING = { type: 'relay', origin: 1, target: 2, segmentsLeft: 1, vhost: '/', isBulk: false } as const;
const UNCOMPRESSED = Buffer.of(0x3f);

function opsOf(random: Random): Op[] {
  const messages = [0, 20, 200, 1500, 3000].map(
    (bytes) =>
      new Message(0, 'x', 'key', true, 0, NO_TTL, Buffer.alloc(2), Buffer.alloc(bytes, random.bytes(9))),
  );
  return [
    ...messages.map(
      (message, counter): Op => ({ type: 'publish', counter, ageMs: 0, again: false, message }),
    ),
    { type: 'settle', ids: IdSet.of(1, 2) },
    { type: 'credit', consumer: 1, messages: 10, bytes: 1000 },
    { type: 'barrier', body: Buffer.alloc(2000) },
  ];
}

/** Each round has several links in a row, so that what a damaged one has left behind meets the next. */
export const trunks: Round = async (random, tally) => {
  const clock = new Scheduler();
  const scheduler = new TaskScheduler(new SimProcess(clock, 0));
  const stores = [0, 1].map(() => new PartialStore(scheduler, 1));
  const ops = opsOf(random);
  for (let link = 0; link < 4; link++) {
    const ends: TrunkMultiplexer[] = stores.map(
      (store, side) =>
        new TrunkMultiplexer(TRUNK, {
          scheduler,
          partials: store.open('site'),
          accept(opening, create) {
            const incoming = create(COURSE);
            if (side === 1) Segment.splice(incoming, ends[1]!.open(opening, COURSE));
          },
          offeredBytes: () => 0,
          closed() {},
        }),
    );
    const unpackers = ends.map(() => new Decompressor());
    const flows = [0, 1, 2].map(() => ends[0]!.open(OPENING, COURSE));
    const isDeflated = random.below(4) === 0;
    let outcome = 'taken';
    for (let step = 0; step < 40 && outcome === 'taken'; step++) {
      if (random.below(30) === 0) pick(random, flows).close();
      pick(random, flows).send(pick(random, ops));
      await clock.run(50);
      const side = step % 2;
      const sent = ends[side]!.pull(pick(random, [300, 1200]), true);
      if (sent === undefined) continue;
      const frame = isDeflated ? sent : Buffer.concat([UNCOMPRESSED, unpackers[side]!.unpack(sent)]);
      const isChanged = random.below(6) === 0;
      const arrived = isChanged ? mutateBytes(frame, random) : frame;
      const result = (outcome = attempt(() => ends[1 - side]!.onFrame(arrived), DecodeError));
      if (isChanged) tally(result);
    }
    for (const end of ends) end.onClose();
  }
};
