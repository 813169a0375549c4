import type { Duplex } from 'node:stream';

export const AMQP091_HEADER = Buffer.from('AMQP\x00\x00\x09\x01', 'latin1');
export const AMQP10_HEADER = Buffer.from('AMQP\x00\x01\x00\x00', 'latin1');
export const AMQP10_SASL_HEADER = Buffer.from('AMQP\x03\x01\x00\x00', 'latin1');
/** The header of AMQP 0-9. Some clients send it and then go on to speak 0-9-1. */
const AMQP09_HEADER = Buffer.from('AMQP\x01\x01\x00\x09', 'latin1');
const HEADER_BYTES = 8;

export type Protocol = 'amqp091' | 'amqp10' | 'unknown';

const HEADERS: readonly (readonly [Buffer, Protocol])[] = [
  [AMQP091_HEADER, 'amqp091'],
  [AMQP09_HEADER, 'amqp091'],
  [AMQP10_HEADER, 'amqp10'],
  [AMQP10_SASL_HEADER, 'amqp10'],
];

/**
 * Detects the protocol from a new socket's first bytes, and calls `found` with the socket paused. A 0-9-1 header is
 * consumed. A 1.0 header is put back, because that protocol's own negotiation starts with it.
 */
export function sniff(socket: Duplex, found: (protocol: Protocol) => void): void {
  let seen: Buffer = Buffer.alloc(0);
  socket.on('data', function receive(chunk: Buffer) {
    seen = Buffer.concat([seen, chunk]);
    const start = seen.subarray(0, HEADER_BYTES);
    const match = HEADERS.find(([header]) => start.equals(header.subarray(0, start.length)));
    if (match !== undefined && start.length < HEADER_BYTES) return;
    const protocol = match?.[1] ?? 'unknown';
    socket.pause().off('data', receive);
    const rest = protocol === 'amqp10' ? seen : seen.subarray(HEADER_BYTES);
    if (rest.length > 0) socket.unshift(rest);
    found(protocol);
  });
}
