/**
 * The channels of a 0-9-1 connection: declaring, publishing, consuming, confirms and transactions. `Channels` takes
 * the frames from the connection, and each `ServerChannel` carries out its own operations in order.
 */
export { Channels } from './channels.ts';
