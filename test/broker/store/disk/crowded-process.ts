/** Takes every file descriptor for a while, as a crowd of clients would, and meanwhile fills several segments. */
import { closeSync, openSync } from 'node:fs';
import { openRealDisk, openStore } from '../../../../broker/store/index.ts';
import { realClock, realRandom, silentLog } from '../../../../runtime/index.ts';

const runtime = { clock: realClock, random: realRandom, log: silentLog };
const store = await openStore({ runtime, disk: await openRealDisk(process.argv[2]), segmentBytes: 1000 });
store.failed.on((error) => {
  throw error;
});

const taken: number[] = [];
try {
  for (;;) taken.push(openSync('/dev/null', 'r'));
} catch {
  setTimeout(() => taken.forEach((descriptor) => closeSync(descriptor)), 300);
}
for (const name of ['a', 'b', 'c']) store.meta.put(name, Buffer.alloc(1000));
await new Promise<void>((resolve) => store.afterSync(resolve));
await store.close();
