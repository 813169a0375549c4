/**
 * Links over WebSockets, for networks that let only the web through. Noise and yamux run inside, as they do on TCP.
 * libp2p's own WebSocket transport hides its sockets, so it could neither bound strangers before their upgrade nor see
 * the bytes of a message that is still arriving. This folder is loaded on first use.
 */
export type { Upgrading } from './connection.ts';
export { dialWebSocket } from './dial.ts';
export { WebSocketListener } from './listener.ts';
