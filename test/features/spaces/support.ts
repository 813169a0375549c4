export const [INTEGER, STRING, ANY] = ['integer', 'string', 'any'].map(($type) => ({ $type }));

/** A space through one broker's HTTP API. `call` gives the status too, and `ok` insists on success. */
export function over(broker: { httpUrl: string }, name: string, login = 'guest:guest') {
  const call = async (op: string, body: object | string = {}, signal?: AbortSignal) => {
    const response = await fetch(`${broker.httpUrl}/api/spaces/${encodeURIComponent(name)}/${op}`, {
      method: 'POST',
      headers: { authorization: `Basic ${btoa(login)}`, 'content-type': 'application/json' },
      body: typeof body === 'string' ? body : JSON.stringify(body),
      signal,
    });
    return { status: response.status, ...(await response.json()) };
  };
  const ok = async (op: string, body: object = {}) => {
    const { status, ...answer } = await call(op, body);
    if (status !== 200) throw new Error(`${op} answered ${status}: ${answer.reason}`);
    return answer;
  };
  return { call, ok, all: async () => (await ok('scan')).tuples };
}
