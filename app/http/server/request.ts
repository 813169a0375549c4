/** Reads a request's credentials, origin and JSON body, and refuses what is too large or malformed. */
import { isUtf8 } from 'node:buffer';
import type { IncomingMessage } from 'node:http';
import { type Caller, callerOf, type StagedBody, type StagingAccount } from '../../../broker/index.ts';
import { decodeText, isLoopback, isText } from '../../../runtime/index.ts';
import { type Body, HttpError, type Route } from '../route.ts';

const LARGEST_BODY_BYTES = 1024 * 1024;
const MOST_LARGE_BODIES = 4;

export function unauthorized(reason: string): HttpError {
  return new HttpError(401, reason, { 'www-authenticate': 'Basic realm="oigy", charset="UTF-8"' });
}

export function credentials(request: IncomingMessage): [name: string, password: string] {
  const encoded = /^basic +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1];
  const pair = decodeText(Buffer.from(encoded ?? '', 'base64'));
  if (!isText(pair)) throw unauthorized('a name and password must be UTF-8');
  const colon = pair.indexOf(':');
  if (colon < 0) throw unauthorized('log in with basic authentication');
  return [pair.slice(0, colon), pair.slice(colon + 1)];
}

/**
 * Says where a request comes from. To count as local it must also name a loopback host, because of DNS rebinding: a
 * web page that points its own name at 127.0.0.1 connects from loopback too, and knows guest's password.
 */
export function requesterOf(request: IncomingMessage): Caller {
  const { address, local } = callerOf(request.socket);
  const host = (request.headers.host ?? 'localhost').toLowerCase().replace(/:\d+$|[[\]]/g, '');
  return { address, local: local && isLoopback(host) };
}

/** Whether another site's page made the request. The browser sets these headers, and a page can't forge them. */
export function isCrossSite(request: IncomingMessage): boolean {
  const { origin, host, 'sec-fetch-site': site } = request.headers;
  if (site !== undefined) return site !== 'same-origin' && site !== 'none';
  return origin !== undefined && origin.replace(/^https?:\/\//, '') !== host;
}

/** Guards against cross-site request forgery: a browser adds a remembered login to any page's requests. */
export function refuseCrossSite(request: IncomingMessage): void {
  if (isCrossSite(request)) throw new HttpError(403, "another site's page may not change anything here");
}

/** Gives each chunk to `take`, and reads on once a promise from that has resolved. */
function readChunks(
  request: IncomingMessage,
  refusalAt: (bytes: number) => HttpError | undefined,
  take: (chunk: Buffer) => Promise<void> | undefined,
): Promise<void> {
  return new Promise((resolve, reject) => {
    let isRefused = false;
    let bytes = 0;
    // The rest of a refused body is read and dropped, so that its sender gets the answer and not a reset.
    const refuse = (error: Error): void => {
      isRefused = true;
      request.resume();
      reject(error);
    };
    request.on('data', (chunk: Buffer) => {
      if (isRefused) return;
      bytes += chunk.length;
      const refusal = refusalAt(bytes);
      if (refusal !== undefined) return refuse(refusal);
      const taking = take(chunk);
      if (taking === undefined) return;
      request.pause();
      taking.then(() => request.resume(), refuse);
    });
    const cutOff = (): void => reject(new HttpError(400, 'the body was cut off'));
    request.on('end', resolve).on('close', cutOff);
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
): Promise<Body> {
  const chunks: Buffer[] = [];
  await readChunks(request, refusalAt, (chunk) => void chunks.push(chunk));
  return objectIn(textIn(request, Buffer.concat(chunks.splice(0))), parse);
}

/** As `readObject`, but through the core's staging, which keeps the body on disk while memory has no room for it. */
async function readStagedObject(
  request: IncomingMessage,
  refusalAt: (bytes: number) => HttpError | undefined,
  account: StagingAccount,
  mostBytes: number,
  parse: Route['parse'],
): Promise<Body> {
  const body = account.begin(Math.min(Number(request.headers['content-length'] ?? 0), mostBytes), mostBytes);
  await readChunks(request, refusalAt, (chunk) => body.append(chunk));
  if (body.length > 0) await body.load();
  // The text, and then the object, are counted in the body's place until the request is answered. Each step leaves
  // garbage of the body's size, so each is followed by a check of the memory, which collects it if need be.
  account.count(body.length);
  const object = stagedObjectIn(request, body, account, parse);
  account.staging.look(body.length);
  return object;
}

/** A function of its own, so that the text is garbage once it returns. */
function stagedObjectIn(
  request: IncomingMessage,
  body: StagedBody,
  { staging }: StagingAccount,
  parse: Route['parse'],
): Body {
  const text = textIn(request, body);
  staging.look(body.length);
  return objectIn(text, parse);
}

/** JSON can spell half of a surrogate pair, which has no UTF-8, and would be stored as U+FFFD. */
function refuseHalfPairs(name: string, value: unknown): unknown {
  if (isText(name) && (typeof value !== 'string' || isText(value))) return value;
  throw new HttpError(400, 'a string in the body has half of a surrogate pair');
}

/** A staged body's bytes are taken here, so that no caller keeps them alive. */
function textIn(request: IncomingMessage, body: Buffer | StagedBody): string {
  const bytes = Buffer.isBuffer(body) ? body : body.take();
  if (bytes.length === 0) return '{}';
  // Requiring this type keeps out HTML forms, which can't send it.
  if (!/^application\/json\b/i.test(request.headers['content-type'] ?? ''))
    throw new HttpError(415, 'send the body with content-type: application/json');
  if (!isUtf8(bytes)) throw new HttpError(400, 'the body is not valid UTF-8');
  return new TextDecoder().decode(bytes);
}

function objectIn(text: string, parse: (text: string) => unknown = JSON.parse): Body {
  let body: unknown;
  try {
    if (/\\ud[89a-f]/i.test(text)) JSON.parse(text, refuseHalfPairs);
    body = parse(text);
  } catch (error) {
    throw error instanceof HttpError ? error : new HttpError(400, 'the body is not valid JSON');
  }
  if (typeof body !== 'object' || body === null || Array.isArray(body))
    throw new HttpError(400, 'the body must be a JSON object');
  return body as Body;
}

/** Reads requests' bodies, and lets only a few at a time be larger than the usual limit. */
export class LargeBodies {
  private readonly holders = new Set<IncomingMessage>();

  async use<Result>(
    request: IncomingMessage,
    {
      largestBodyBytes = LARGEST_BODY_BYTES,
      parse,
      stage,
    }: Pick<Route, 'largestBodyBytes' | 'parse' | 'stage'>,
    work: (body: Body) => Result | Promise<Result>,
  ): Promise<Result> {
    const refusalAt = (bytes: number): HttpError | undefined =>
      overLimit(bytes, largestBodyBytes) ?? this.admit(request, bytes);
    const account = await stage?.();
    try {
      return await work(
        await (account
          ? readStagedObject(request, refusalAt, account, largestBodyBytes, parse)
          : readObject(request, refusalAt, parse)),
      );
    } finally {
      account?.close();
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
