import { once } from 'node:events';
import { connect } from 'node:net';
import { onTestFinished } from 'vitest';

/** A connected socket that lasts as long as the test, and keeps what it hears. */
export async function openSocket(port: number) {
  const socket = Object.assign(connect(port, '127.0.0.1'), { heard: '' });
  socket.on('error', () => {}).on('data', (chunk) => (socket.heard += chunk.toString('latin1')));
  onTestFinished(() => void socket.destroy());
  await once(socket, 'connect').catch(() => {});
  return socket;
}

export const openSockets = (port: number, count: number) =>
  Promise.all(Array.from({ length: count }, () => openSocket(port)));

export const HEALTH = 'GET /api/health HTTP/1.1\r\nhost: localhost\r\n\r\n';
