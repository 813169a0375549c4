import { encodeTable, type Table } from '../codec/amqp091/index.ts';

const LONGEST_BYTES = 4096;

/** Encodes what a client says about itself, to be kept for listings. Properties beyond a few kilobytes are left out. */
export function introduction(properties: Table): Buffer {
  let roomBytes = LONGEST_BYTES;
  const kept = Array.from(properties).filter((entry) => {
    const bytes = encodeTable(new Map([entry])).length;
    if (bytes > roomBytes) return false;
    roomBytes -= bytes;
    return true;
  });
  return Buffer.from(encodeTable(new Map(kept)));
}
