import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { dialOptions } from '../../../runtime/index.ts';
import { SpaceError, type SpaceOptions } from './types.ts';

/** A little longer than a broker waits for a space's home, so that the broker's own error arrives first. */
const TIMEOUT_MS = 35_000;
/** Shorter than the broker's idle time-out, so that no request is sent on a connection that is being closed. */
const IDLE_MS = 3000;
const BAD_URL = "url must be that of a broker's HTTP API, such as http://127.0.0.1:15672";
const CODES: Readonly<Record<number, SpaceError['code']>> = {
  400: 'bad_request',
  401: 'not_authorized',
  403: 'forbidden',
  404: 'not_found',
  409: 'conflict',
  413: 'bad_request',
  507: 'full',
};

export type Answer = Readonly<Record<string, unknown>>;

function parsed(body: string): Answer | undefined {
  try {
    const value: unknown = JSON.parse(body);
    return typeof value === 'object' && value !== null ? (value as Answer) : undefined;
  } catch {
    return undefined;
  }
}

function loginIn({ username, password }: URL): string {
  try {
    return username === '' ? 'guest:guest' : decodeURIComponent(`${username}:${password}`);
  } catch {
    throw new SpaceError('bad_request', "url's login has a % that encodes nothing: write it as %25");
  }
}

/** An HTTP client for one space at one broker. It turns every failure into a `SpaceError`. */
export class HttpEndpoint {
  /** Whether any request may have reached the broker. If none has, the URL is probably wrong. */
  wasReached = false;
  private readonly url: URL;
  private readonly auth: string;
  private readonly agent: http.Agent;
  private readonly pathOf: (op: string) => string;

  constructor(url: string, space: string, { vhost = '/', ca }: SpaceOptions) {
    if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) throw new SpaceError('bad_request', BAD_URL);
    this.url = new URL(url);
    const { protocol, pathname } = this.url;
    this.auth = loginIn(this.url);
    const keeping = { keepAlive: true, timeout: IDLE_MS };
    this.agent = protocol === 'https:' ? new https.Agent({ ...keeping, ca }) : new http.Agent(keeping);
    const start = `${pathname.replace(/\/$/, '')}/api/spaces/${encodeURIComponent(space)}`;
    this.pathOf = (op) => `${start}/${op}?vhost=${encodeURIComponent(vhost)}`;
  }

  /** Rejects with a `SpaceError`, or with the signal's reason. */
  async post(op: string, json: string, waitMs: number, signal: AbortSignal | undefined): Promise<Answer> {
    const { host } = this.url;
    let status: number;
    let answer: Answer | undefined;
    try {
      const response = await this.send(op, json, waitMs, signal);
      status = response.statusCode ?? 0;
      answer = parsed(await text(response));
    } catch (error) {
      signal?.throwIfAborted();
      const { message, code } = error as NodeJS.ErrnoException;
      throw new SpaceError('unavailable', `${host} didn't answer: ${message || code}`);
    }
    if (status === 200 && answer !== undefined) return answer;
    const reason =
      typeof answer?.reason === 'string' ? answer.reason : `${host} answered with the status ${status}`;
    throw new SpaceError(CODES[status] ?? 'unavailable', reason);
  }

  close(): void {
    this.agent.destroy();
  }

  private send(
    op: string,
    json: string,
    waitMs: number,
    signal?: AbortSignal,
  ): Promise<http.IncomingMessage> {
    const { url, agent, auth } = this;
    const headers = { 'content-type': 'application/json', 'content-length': Buffer.byteLength(json) };
    const options = {
      ...dialOptions(Number(url.port) || (url.protocol === 'https:' ? 443 : 80), signal),
      method: 'POST',
      path: this.pathOf(op),
      agent,
      auth,
      headers,
      signal,
      timeout: waitMs + TIMEOUT_MS,
    };
    return new Promise((resolve, reject) => {
      const request = (url.protocol === 'https:' ? https : http).request(url, options, resolve);
      request.on('timeout', () => request.destroy(new Error('it has been silent for too long')));
      request.on('finish', () => {
        this.wasReached = true;
      });
      request.on('error', reject).end(json);
    });
  }
}
