/** The sizes and times that bound what one 0-9-1 connection can take of the broker. */
const KIB = 1024;
const MIB = 1024 * KIB;

/** What the broker offers in `connection.tune`. */
export const MAX_CHANNELS = 2047;
export const MAX_FRAME_BYTES = 128 * KIB;
export const HEARTBEAT_SECONDS = 60;

/** The smallest frame size that a client may choose, and the largest frame that it may send before that. */
export const MIN_FRAME_BYTES = 4 * KIB;
export const HANDSHAKE_FRAME_BYTES = 8 * KIB;

/** How long a closing connection waits for the client to close: normally, and while output is still queued for it. */
export const CLOSE_MS = 3000;
export const SLOW_CLOSE_MS = 30_000;

/** The longest `expiration` of a message is ten years, as in RabbitMQ. */
export const MAX_EXPIRATION_MS = 315_360_000_000;

/** Each waiting operation counts as this much beyond its own bytes, so that many small ones reach the limits too. */
export const OPERATION_BYTES = 256;

/** The overhead of a waiting operation that is reported to staging. It must be no less than the real one. */
export const OPERATION_MEMORY_BYTES = 640;

/** A connection's limits on the bodies that its channels have only partly received, and on its open transactions. */
export const MAX_UNFINISHED_BYTES = 128 * MIB;
export const MAX_TRANSACTION_BYTES = 64 * MIB;

/**
 * How much may wait in a connection's backlogs before its socket is no longer read. A connection with unacknowledged
 * deliveries gets more, so that the acks behind its waiting publishes are still read.
 */
export const BACKLOG_BYTES = 1 * MIB;
export const CONSUMER_BACKLOG_BYTES = 8 * MIB;
/** Both limits shrink to this share while the waiting publishes of all connections fill the broker's staging. */
export const TIGHT_BACKLOG_SHARE = 1 / 64;

/** A body of this size may be left in the socket until its channel can publish it. */
export const LARGE_BODY_BYTES = 64 * KIB;

/** Deliveries stop while this much is unsent. */
export const OUTPUT_BYTES = 512 * KIB;
/** How much more a socket that keeps up is sent in a turn. At several slices of input, it lets full queues shrink. */
export const EXTRA_OUTPUT_BYTES = 2 * MIB;
/** The broker stops reading from a client that has left this much of its replies unread. */
export const UNREAD_REPLY_BYTES = 8 * MIB;

/** The input that a connection may handle in one turn of the event loop. Each frame counts `FRAME_COST_BYTES` more. */
export const SLICE_BYTES = 512 * KIB;
export const FRAME_COST_BYTES = 64;
/** The number of waiting operations that a channel may carry out in one turn. */
export const SLICE_OPERATIONS = 1024;
