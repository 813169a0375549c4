import { MAX_BODY_BYTES } from '../../model/index.ts';

export const MAX_FRAME_BYTES = 131_072;
/** Until `open`. The specification's 512 bytes are too few for a token as a password. */
export const MAX_EARLY_FRAME_BYTES = 8192;
export const MIN_FRAME_BYTES = 512;
export const MAX_CHANNEL = 255;
export const MAX_HANDLE = 1023;
export const MAX_MESSAGE_BYTES = MAX_BODY_BYTES;
/** The sections before the bare message. The broker writes them anew, which can make them several times longer. */
export const MAX_OUTER_BYTES = 131_072;

/** For one connection: messages of which only some frames have come. More closes it. */
export const MAX_PARTIAL_BYTES = 2 * MAX_MESSAGE_BYTES;
/** For one connection: messages published and not yet stored. Credit counts messages, so it can't bound this. It follows the memory limit. */
export const MAX_UNSTORED_BYTES = MAX_MESSAGE_BYTES;
/** A publisher's credit plus its messages not yet stored. It must cover a disk's sync at full speed. */
export const PUBLISHER_WINDOW = 2048;
/** For one session: deliveries that await an outcome. */
export const MAX_UNSETTLED = 65_536;

/** A connection's share of a turn of the event loop, in frames. */
export const SLICE_FRAMES = 2048;

/** The silence that ends a connection. Clients are told half of it, as the specification advises. */
export const IDLE_TIMEOUT_MS = 60_000;
/** A client that asks for less would keep the broker busy with heartbeats. */
export const MIN_CLIENT_IDLE_MS = 100;
/** How long a client has to read the last frames and close its end. */
export const LINGER_MS = 5000;
