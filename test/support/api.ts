/** A client of one broker's HTTP API. Paths are those after `/api/`. */
export function apiOf(broker, auth = 'guest:guest') {
  const authorization = `Basic ${Buffer.from(auth).toString('base64')}`;
  async function call(method, path, json, more = {}) {
    const headers = { authorization, 'content-type': 'application/json', ...more };
    const url = new URL(path, `${broker.httpUrl}/api/`);
    const response = await fetch(url, { method, headers, ...(json && { body: JSON.stringify(json) }) });
    const text = await response.text();
    const isJson = response.headers.get('content-type') === 'application/json';
    return { status: response.status, body: isJson ? JSON.parse(text) : text };
  }
  /** Throws unless it succeeds. */
  const doing = (method) => async (path, json) => {
    const { status, body } = await call(method, path, json);
    if (status >= 300) throw new Error(`${method} ${path} gave ${status}: ${body.reason}`);
    return body;
  };
  return { call, get: doing('GET'), put: doing('PUT'), post: doing('POST'), delete: doing('DELETE') };
}

export async function fill(channel, queue, bodies) {
  for (const body of bodies) channel.sendToQueue(queue, Buffer.from(body), { persistent: true });
  await channel.waitForConfirms();
}

export const numbered = (count, from = 0) =>
  Array.from({ length: count }, (_, index) => String(from + index));
