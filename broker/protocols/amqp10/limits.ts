/** The sizes and times that bound what one AMQP 1.0 connection can take of the broker. */
import { MAX_BODY_BYTES } from '../../model/index.ts';

export const MAX_FRAME_BYTES = 131_072;
/** The largest frame before `open`. The specification's 512 bytes are too few for a token as a password. */
export const MAX_EARLY_FRAME_BYTES = 8192;
export const MIN_FRAME_BYTES = 512;
export const MAX_CHANNEL = 255;
export const MAX_HANDLE = 1023;
export const MAX_MESSAGE_BYTES = MAX_BODY_BYTES;
/** The limit on a message's header and annotations. The broker re-encodes them, which can multiply their size. */
export const MAX_OUTER_BYTES = 131_072;

/** A connection is closed if its partly received messages take more than this. */
export const MAX_PARTIAL_BYTES = 2 * MAX_MESSAGE_BYTES;
/**
 * A connection isn't read while this much of its messages is published but not yet stored. Credit counts messages, so
 * it can't bound their bytes. The connection scales this down under a small memory limit.
 */
export const MAX_UNSTORED_BYTES = MAX_MESSAGE_BYTES;
/** The most that a link's credit and its unstored messages add up to. It must cover a disk's sync at full speed. */
export const PUBLISHER_WINDOW = 2048;
/** The most deliveries of one session that may await an outcome. */
export const MAX_UNSETTLED = 65_536;

/** A connection's share of a turn of the event loop, in frames. */
export const SLICE_FRAMES = 2048;

/** The silence that ends a connection. Clients are told half of it, as the specification advises. */
export const IDLE_TIMEOUT_MS = 60_000;
/** The shortest idle timeout that a client may ask for. A shorter one would keep the broker busy with heartbeats. */
export const MIN_CLIENT_IDLE_MS = 100;
/** How long a client has to read the last frames and close its end. */
export const LINGER_MS = 5000;
