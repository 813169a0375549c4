/** The page's client for the HTTP API. Addresses are relative, so that a proxy can serve it under a prefix. */
import type { Staleness } from '../../http/rows/index.ts';
import { SESSION_HEADER, VIEWPOINT_HEADER, type SessionUser } from '../shapes.ts';

const PATIENCE_MS = 15_000;
const TOKEN_KEY = 'oigy-session';

export class ApiError extends Error {
  constructor(
    /** The HTTP status, or 0 if there was no answer. */
    readonly status: number,
    reason: string,
  ) {
    super(reason);
  }
}

interface Options {
  readonly body?: object;
  readonly headers?: Record<string, string>;
  readonly patienceMs?: number;
  /** Takes what the answer says of old or missing figures. */
  readonly staleness?: Staleness;
}

let viewpoint = '';
/** Keeps the session's token where the browser forbids local storage. */
let ownToken = '';

/** Fires `ended` when the broker no longer knows the session. */
export const session = new EventTarget();

function token(): string {
  try {
    return localStorage.getItem(TOKEN_KEY) ?? ownToken;
  } catch {
    return ownToken;
  }
}

function keepToken(value: string): void {
  ownToken = value;
  try {
    localStorage.setItem(TOKEN_KEY, value);
  } catch {
    // The session then lasts until the page is left.
  }
}

/** Chooses the broker to which the demo passes the page's requests. */
export function lookFrom(broker: string): void {
  viewpoint = broker;
}

/** A template tag that percent-encodes each value. */
export function path(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw(parts, ...values.map((value) => encodeURIComponent(value)));
}

async function exchange(method: string, address: string, options: Options): Promise<[Response, string]> {
  const { body, headers, patienceMs = PATIENCE_MS } = options;
  try {
    const response = await fetch(`api/${address}`, {
      method,
      headers: {
        [SESSION_HEADER]: token() || 'none',
        ...(viewpoint !== '' && { [VIEWPOINT_HEADER]: viewpoint }),
        ...(body && { 'content-type': 'application/json' }),
        ...headers,
      },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(patienceMs),
    });
    return [response, await response.text()];
  } catch {
    throw new ApiError(0, "the broker didn't answer");
  }
}

function reasonIn(text: string): string | undefined {
  try {
    return (JSON.parse(text) as { reason?: string }).reason;
  } catch {
    return undefined;
  }
}

/** Calls a route, given by its address after `/api/`. Rejects with an `ApiError`. */
export async function call<Answer>(method: string, address: string, options: Options = {}): Promise<Answer> {
  // A browser resolves the segments "." and ".." itself, and would request another route.
  if (/\/\.\.?(\/|$)/.test(address))
    throw new ApiError(400, 'a browser can\'t ask for the names "." and ".."');
  const sent = token();
  const [response, text] = await exchange(method, address, options);
  options.staleness?.read((name) => response.headers.get(name));
  if (response.ok) return (text === '' ? undefined : JSON.parse(text)) as Answer;
  if (response.status === 401 && address !== 'session' && sent === token())
    session.dispatchEvent(new Event('ended'));
  throw new ApiError(response.status, reasonIn(text) ?? `the answer was ${response.status}`);
}

/** Resolves with the user whose session is left from an earlier visit, if there is one. */
export async function resume(): Promise<SessionUser | undefined> {
  return token() === '' ? undefined : call<SessionUser>('GET', 'session').catch(() => undefined);
}

export async function logIn(name: string, password: string): Promise<SessionUser> {
  const pair = String.fromCharCode(...new TextEncoder().encode(`${name}:${password}`));
  const headers = { authorization: `Basic ${btoa(pair)}` };
  const { token: given, ...user } = await call<SessionUser & { token: string }>('POST', 'session', {
    headers,
  });
  keepToken(given);
  return user;
}

/** Dropping the token makes the session useless, even if the request never reaches the broker. */
export function logOut(): void {
  call('DELETE', 'session').catch(() => undefined);
  keepToken('');
}
