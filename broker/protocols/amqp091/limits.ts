const KIB = 1024;
const MIB = 1024 * KIB;

/** What the broker offers in `connection.tune`. */
export const MAX_CHANNELS = 2047;
export const MAX_FRAME_BYTES = 128 * KIB;
export const HEARTBEAT_SECONDS = 60;

/** The smallest frame size that a client may choose, and the largest frame that it may send before that. */
export const MIN_FRAME_BYTES = 4 * KIB;
export const HANDSHAKE_FRAME_BYTES = 8 * KIB;

/** How long a closing connection waits for the client's part, and how long if output is still queued for it. */
export const CLOSE_MS = 3000;
export const SLOW_CLOSE_MS = 30_000;

/** Ten years, as in RabbitMQ. */
export const MAX_EXPIRATION_MS = 315_360_000_000;

/** What a held operation is counted as beyond its bytes, so that small ones are bounded too. */
export const OPERATION_BYTES = 256;

/** The same in the memory that staging counts, which must not be less than it really takes. */
export const OPERATION_MEMORY_BYTES = 640;

/** For one connection: the bodies that its channels have begun and not finished, and its open transactions. */
export const MAX_UNFINISHED_BYTES = 128 * MIB;
export const MAX_TRANSACTION_BYTES = 64 * MIB;

/**
 * How much a connection's waiting channels may hold before its socket is no longer read. One with messages in
 * hand gets more, so that its acks are still found behind its publishes.
 */
export const BACKLOG_BYTES = 1 * MIB;
export const CONSUMER_BACKLOG_BYTES = 8 * MIB;
/** The share of those two that holds while the waiting publishes of all connections fill the broker's staging. */
export const TIGHT_BACKLOG_SHARE = 1 / 64;

/** A body of this size may be left in the socket until its channel can publish it. */
export const LARGE_BODY_BYTES = 64 * KIB;

/** Deliveries stop while this much is unsent. */
export const OUTPUT_BYTES = 512 * KIB;
/** How much more a socket that keeps up gets in a turn. It is several slices of input, so that a backlog shrinks. */
export const EXTRA_OUTPUT_BYTES = 2 * MIB;
/** A client that has asked for this much in replies, and reads nothing, is no longer read either. */
export const UNREAD_REPLY_BYTES = 8 * MIB;

/** A connection's share of a turn of the event loop: input, each frame counted with `FRAME_COST_BYTES` more. */
export const SLICE_BYTES = 512 * KIB;
export const FRAME_COST_BYTES = 64;
/** The same for held operations. */
export const SLICE_OPERATIONS = 1024;
