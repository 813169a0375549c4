export const KB = { bytes: 1024 };
export const SIZES = { segmentBytes: 64 * 1024, cacheBytes: 64 * 1024 };
