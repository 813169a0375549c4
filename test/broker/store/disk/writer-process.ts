/** Adds and settles messages in a data directory until it is killed, and prints each counter that is synced. */
import { IdSet, Message, NO_TTL } from '../../../../broker/model/index.ts';
import { openRealDisk, openStore } from '../../../../broker/store/index.ts';
import { realClock, realRandom, silentLog } from '../../../../runtime/index.ts';

const [directory, source] = [process.argv[2], Number(process.argv[3])];
const runtime = { clock: realClock, random: realRandom, log: silentLog };
const store = await openStore({ runtime, disk: await openRealDisk(directory), segmentBytes: 4000 });
const copy = store.copies.get('q') ?? store.createCopy('q', true);

// A kill can fall between the last add and its settle.
const last = copy.nextSequence - 1;
if (last % 5 > 0) copy.settle(IdSet.of(source, last));

for (let counter = copy.nextSequence; counter < 100_000; counter++) {
  const body = Buffer.from(`<${counter}>`.padEnd(300, '.'));
  const stamp = { epoch: 1, sequence: counter, ageMs: 0, returns: 0 };
  copy.add(source, counter, stamp, new Message(0, '', '', true, 0, NO_TTL, Buffer.alloc(0), body));
  if (counter % 5 > 0) copy.settle(IdSet.of(source, counter));
  await new Promise<void>((resolve) => store.afterSync(resolve));
  console.log(counter);
}
