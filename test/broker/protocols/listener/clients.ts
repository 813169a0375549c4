import { once } from 'node:events';
import { request as plainRequest } from 'node:http';
import { request as secureRequest } from 'node:https';
import { text } from 'node:stream/consumers';
import rhea from 'rhea';
import { expect } from 'vitest';
import { WebSocket } from 'ws';
import { startRhea } from '../amqp10/clients.ts';

export const ADMIN = { user: 'admin', password: 'secret' };

/** With node:http, since fetch takes neither an authority, nor a local address, nor every header. */
export async function call(url: string, { body, ...options }: Record<string, unknown> = {}) {
  const request = url.startsWith('https') ? secureRequest : plainRequest;
  const headers = { 'content-type': 'application/json', ...(options.headers as object) };
  const sent = request(url, { auth: 'admin:secret', agent: false, ...options, headers });
  const [response] = await once(sent.end(JSON.stringify(body)), 'response');
  return { status: response.statusCode, text: await text(response) };
}

export async function addUser({ httpUrl }, name: string, password: string) {
  const all = { configure: '.*', write: '.*', read: '.*' };
  const user = await call(`${httpUrl}/api/users/${name}`, { method: 'PUT', body: { password } });
  const permission = await call(`${httpUrl}/api/permissions/%2F/${name}`, { method: 'PUT', body: all });
  expect([user.status, permission.status]).toEqual([201, 201]);
}

/** rhea as it runs in a browser. `socket` is for the WebSocket. */
export function startOverWebSocket(url: string, options = {}, socket = {}) {
  const connection_details = rhea.websocket_connect(WebSocket)(
    url.replace('http', 'ws'),
    ['binary', 'amqp'],
    socket,
  );
  return startRhea({}, { connection_details, ...options });
}

/** Whether a rhea connection gets in. */
export function opens(connection) {
  return new Promise((resolve) => {
    connection.on('connection_open', () => setImmediate(() => resolve(connection.is_open())));
    for (const event of ['connection_error', 'disconnected']) connection.on(event, () => resolve(false));
  });
}
