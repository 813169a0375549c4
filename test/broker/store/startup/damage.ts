import { fill, Rig, range } from '../rig.ts';

export const ALL = range(0, 40);
/** Forty messages, each in a commit of its own, over several segments. */
export async function filled(seed = 1) {
  const rig = await Rig.open({ segmentBytes: 2000 }, seed);
  rig.store.createCopy('q', true);
  for (const counter of ALL) {
    fill(rig.copy(), counter, counter + 1, { bytes: 120 });
    await rig.sync();
  }
  return rig;
}

export function edit(rig: Rig, name: string, change: (bytes: Buffer) => Buffer) {
  rig.disk.tamper(name, change(Buffer.from(rig.disk.files().get(name) as Buffer)));
}

export function flip(rig: Rig, { name, offset }) {
  edit(rig, name, (bytes) => bytes.fill(bytes[offset] ^ 4, offset, offset + 1));
}
