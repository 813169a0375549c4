import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { BrokerError, type Core, type User } from '../../broker/index.ts';
import type { Log } from '../../runtime/index.ts';
import { credentials, isFromThisMachine, readObject, refuseCrossSite, unauthorized } from './request.ts';
import { findRoute, HttpError, ok, type Reply, type Route } from './route.ts';

const MOST_CONNECTIONS = 256;
const HEADERS_PATIENCE_MS = 10_000;
const REQUEST_PATIENCE_MS = 30_000;
/** Longer than any route takes to answer. */
const IDLE_PATIENCE_MS = 90_000;

const HEADERS = {
  'cache-control': 'no-store',
  'x-content-type-options': 'nosniff',
  'content-security-policy': "default-src 'none'; frame-ancestors 'none'",
};

export interface Api {
  readonly core: Core;
  readonly routes: readonly Route[];
}

async function authenticate(core: Core, request: IncomingMessage): Promise<User> {
  const [name, password] = credentials(request);
  try {
    return await core.login(name, password, isFromThisMachine(request));
  } catch (error) {
    throw error instanceof BrokerError ? unauthorized('the login was refused') : error;
  }
}

async function answer(api: Api | undefined, request: IncomingMessage): Promise<Reply> {
  if (api === undefined) throw new HttpError(503, 'the broker is starting or stopping');
  const { method = 'GET', url = '/' } = request;
  const path = url.replace(/\/?(\?.*)?$/, '');
  const onlyReads = method === 'GET' || method === 'HEAD';
  if (path === '/api/health' && onlyReads) return ok({ status: 'ok' });
  if (!onlyReads) refuseCrossSite(request);
  const user = await authenticate(api.core, request);
  const { route, segments } = findRoute(api.routes, method, path);
  if (!route.forAll && !user.administrator) throw new HttpError(403, 'this takes an administrator');
  return route.handle({ user, body: onlyReads ? {} : await readObject(request) }, ...segments);
}

function refusal(error: unknown, log: Log): HttpError {
  if (error instanceof HttpError) return error;
  if (error instanceof BrokerError) {
    const statuses = { NOT_FOUND: 404, ACCESS_REFUSED: 403, NOT_ALLOWED: 403, RESOURCE_ERROR: 503 } as const;
    return new HttpError(statuses[error.kind as keyof typeof statuses] ?? 400, error.message);
  }
  log.error({ error }, 'an HTTP request failed');
  return new HttpError(500, "the request failed: the broker's log says why");
}

function send(response: ServerResponse, { status, body }: Reply, headers = {}): void {
  const type = body === undefined ? {} : { 'content-type': 'application/json' };
  const json = body === undefined ? undefined : `${JSON.stringify(body)}\n`;
  response.writeHead(status, { ...HEADERS, ...type, ...headers }).end(json);
}

/** The HTTP API's server, not yet listening. It answers 503 while `api` gives nothing. */
export function createApiServer(api: () => Api | undefined, log: Log): Server {
  const limits = {
    headersTimeout: HEADERS_PATIENCE_MS,
    requestTimeout: REQUEST_PATIENCE_MS,
    connectionsCheckingInterval: HEADERS_PATIENCE_MS / 2,
  };
  const server = createServer(limits, (request, response) => {
    answer(api(), request)
      .then((reply) => send(response, reply))
      .catch((error: unknown) => {
        const refused = refusal(error, log);
        send(response, refused, refused.headers);
      });
  });
  server.maxConnections = MOST_CONNECTIONS;
  return server.setTimeout(IDLE_PATIENCE_MS);
}
