import { encodeTable, type Table } from '../codec/amqp091/index.ts';

const LONGEST_BYTES = 4096;

/** A client's properties, to be kept while it is connected: as many as fit in a few kilobytes. */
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
