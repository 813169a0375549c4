/** What the server reads from a request, and what it refuses to. */
import type { IncomingMessage } from 'node:http';
import { type Caller, callerOf } from '../../broker/index.ts';
import { isLoopback } from '../../runtime/index.ts';
import { HttpError, type Route } from './route.ts';

const LARGEST_BODY_BYTES = 1024 * 1024;
const MOST_LARGE_BODIES = 4;

export function unauthorized(reason: string): HttpError {
  return new HttpError(401, reason, { 'www-authenticate': 'Basic realm="oigy", charset="UTF-8"' });
}

export function credentials(request: IncomingMessage): [name: string, password: string] {
  const encoded = /^basic +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1];
  const pair = Buffer.from(encoded ?? '', 'base64').toString();
  const colon = pair.indexOf(':');
  if (colon < 0) throw unauthorized('log in with basic authentication');
  return [pair.slice(0, colon), pair.slice(colon + 1)];
}

/**
 * The Host header counts too: a web page that points its own name at 127.0.0.1 also connects from loopback,
 * and knows guest's password.
 */
export function requesterOf(request: IncomingMessage): Caller {
  const { address, local } = callerOf(request.socket);
  const host = (request.headers.host ?? 'localhost').toLowerCase().replace(/:\d+$|[[\]]/g, '');
  return { address, local: local && isLoopback(host) };
}

/** A browser says which page made a request, and a page can't forge that. */
export function isCrossSite(request: IncomingMessage): boolean {
  const { origin, host, 'sec-fetch-site': site } = request.headers;
  if (site !== undefined) return site !== 'same-origin' && site !== 'none';
  return origin !== undefined && origin.replace(/^https?:\/\//, '') !== host;
}

/** A browser adds a remembered login to any page's requests. */
export function refuseCrossSite(request: IncomingMessage): void {
  if (isCrossSite(request)) throw new HttpError(403, "another site's page may not change anything here");
}

function readBytes(
  request: IncomingMessage,
  refusalAt: (bytes: number) => HttpError | undefined,
): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    let chunks: Buffer[] | undefined = [];
    let bytes = 0;
    // The rest of a long body is read and dropped, so that its sender gets the answer and not a reset.
    request.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      const refusal = chunks && refusalAt(bytes);
      if (refusal === undefined) return void chunks?.push(chunk);
      chunks = undefined;
      reject(refusal);
    });
    const cutOff = (): void => reject(new HttpError(400, 'the body was cut off'));
    request.on('end', () => resolve(Buffer.concat(chunks?.splice(0) ?? []))).on('close', cutOff);
    if (request.destroyed) cutOff();
  });
}

function overLimit(bytes: number, mostBytes = LARGEST_BODY_BYTES): HttpError | undefined {
  return bytes > mostBytes
    ? new HttpError(413, `the body is over the limit of ${mostBytes} bytes`)
    : undefined;
}

export async function readObject(
  request: IncomingMessage,
  refusalAt = overLimit,
  parse: (text: string) => unknown = JSON.parse,
): Promise<Record<string, unknown>> {
  const bytes = await readBytes(request, refusalAt);
  if (bytes.length === 0) return {};
  // An HTML form can't send this type.
  if (!/^application\/json\b/i.test(request.headers['content-type'] ?? ''))
    throw new HttpError(415, 'send the body with content-type: application/json');
  let body: unknown;
  try {
    body = parse(new TextDecoder().decode(bytes));
  } catch {
    throw new HttpError(400, 'the body is not valid JSON');
  }
  if (typeof body !== 'object' || body === null || Array.isArray(body))
    throw new HttpError(400, 'the body must be a JSON object');
  return body as Record<string, unknown>;
}

/** Lets a few requests at a time have a body beyond the usual limit. */
export class LargeBodies {
  private readonly holders = new Set<IncomingMessage>();

  async use<Result>(
    request: IncomingMessage,
    { largestBodyBytes, parse }: Pick<Route, 'largestBodyBytes' | 'parse'>,
    work: (body: Record<string, unknown>) => Result | Promise<Result>,
  ): Promise<Result> {
    try {
      return await work(
        await readObject(
          request,
          (bytes) => overLimit(bytes, largestBodyBytes) ?? this.admit(request, bytes),
          parse,
        ),
      );
    } finally {
      this.holders.delete(request);
    }
  }

  private admit(request: IncomingMessage, bytes: number): HttpError | undefined {
    if (bytes <= LARGEST_BODY_BYTES || this.holders.has(request)) return undefined;
    if (this.holders.size >= MOST_LARGE_BODIES)
      return new HttpError(503, 'too many large requests are under way: try again');
    this.holders.add(request);
    return undefined;
  }
}
