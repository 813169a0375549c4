export const KIB = 1024;
export const BULK = { bytes: 64 * KIB };
/** The commit under way and the urgent record's own, each with a slice and one message. */
export const MOST_BYTES_AHEAD = 2 * (256 + 65) * KIB;
