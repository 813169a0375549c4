import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import {
  BrokerError,
  type ClientListener,
  type Core,
  type RunningCore,
  type User,
} from '../../broker/index.ts';
import type { Log, Runtime } from '../../runtime/index.ts';
import { Connections, Request } from './connections.ts';
import { isPagePath, servePage } from './page.ts';
import {
  credentials,
  isCrossSite,
  LargeBodies,
  refuseCrossSite,
  requesterOf,
  unauthorized,
} from './request.ts';
import { type Call, findRoute, HttpError, ok, type Reply, type Route } from './route.ts';
import { namesSession, Sessions } from './sessions.ts';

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
  readonly core: RunningCore;
  readonly health: () => object;
  readonly clients: ClientListener;
  readonly routes: readonly Route[];
  readonly sessions: Sessions<User>;
}

async function authenticate(core: Core, request: IncomingMessage): Promise<User> {
  const [name, password] = credentials(request);
  try {
    return await core.login(name, password, requesterOf(request));
  } catch (error) {
    throw error instanceof BrokerError ? unauthorized('the login was refused') : error;
  }
}

export function sessionsOf(runtime: Runtime, core: RunningCore): Sessions<User> {
  return new Sessions(runtime, {
    logIn: async (request) => core.remember(await authenticate(core, request)),
    describe: (user) => ({
      name: user.name,
      administrator: user.administrator,
      monitor: core.management.monitors(user),
      demo: false,
    }),
  });
}

async function answer(api: Api | undefined, request: IncomingMessage, bodies: LargeBodies): Promise<Reply> {
  if (api === undefined) throw new HttpError(503, 'the broker is starting or stopping');
  const { method = 'GET', url = '/' } = request;
  const path = url.replace(/\/?(\?.*)?$/, '');
  const onlyReads = method === 'GET' || method === 'HEAD';
  if (path === '/api/health' && onlyReads) return ok(api.health());
  if (isPagePath(path) && onlyReads) return servePage(path, request);
  if (path === '/api/session') return api.sessions.answer(request);
  if (!onlyReads) refuseCrossSite(request);
  const user = namesSession(request) ? api.sessions.whoIs(request) : await authenticate(api.core, request);
  const { route, segments } = findRoute(api.routes, method, path);
  if (!route.forAll && !(route.forMonitors ? api.core.management.monitors(user) : user.administrator))
    throw new HttpError(
      403,
      `this takes an administrator${route.forMonitors ? ', or the tag monitoring' : ''}`,
    );
  const query = new URLSearchParams(/\?.*/.exec(url)?.[0]);
  const { headers, socket } = request;
  const handle = (body: Call['body']): Reply | Promise<Reply> =>
    route.handle({ user, body, query, headers, socket }, ...segments);
  return onlyReads ? handle({}) : bodies.use(request, route, handle);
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

function send(response: ServerResponse, { status, body, raw, headers }: Reply): void {
  const type = body === undefined ? {} : { 'content-type': 'application/json' };
  const json = body === undefined ? undefined : `${JSON.stringify(body)}\n`;
  response.writeHead(status, { ...HEADERS, ...type, ...headers }).end(raw ?? json);
}

/** Any page may connect, and log in with a password that it was given. Only guest's is known to them all. */
async function upgrade(api: Api | undefined, request: IncomingMessage, head: Buffer): Promise<void> {
  const { socket } = request;
  socket.on('error', () => {});
  if (api === undefined)
    return void socket.end('HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\n\r\n', () =>
      socket.destroy(),
    );
  const { address, local } = requesterOf(request);
  await api.clients.acceptWebSocket(request, head, { address, local: local && !isCrossSite(request) });
}

/** Sends the reply, or the refusal that it rejects with. */
export function respond(response: ServerResponse, reply: Promise<Reply>, log: Log): void {
  reply.then((given) => send(response, given)).catch((error: unknown) => send(response, refusal(error, log)));
}

/** The HTTP API's server, not yet listening. It answers 503 while `api` gives nothing. */
export function createApiServer(
  api: () => Api | undefined,
  { clock, log }: Runtime,
  mostConnections: number,
): Server {
  const limits = {
    headersTimeout: HEADERS_PATIENCE_MS,
    requestTimeout: REQUEST_PATIENCE_MS,
    connectionsCheckingInterval: HEADERS_PATIENCE_MS / 2,
  };
  const bodies = new LargeBodies();
  const connections = new Connections(clock, mostConnections);
  const server = createServer({ ...limits, IncomingMessage: Request }, (request, response) => {
    const { socket } = request;
    if (connections.has(socket))
      respond(
        response,
        connections.serve(socket, () => answer(api(), request, bodies)),
        log,
      );
  });
  server.on('connection', (socket) => connections.admit(socket));
  server.on('upgrade', (request, socket, head) => {
    if (!connections.has(request.socket)) return void socket.destroy();
    // From here on it counts among the AMQP connections.
    connections.release(request.socket);
    upgrade(api(), request, head).catch((error: unknown) => {
      log.error({ error }, 'could not serve a WebSocket');
      socket.destroy();
    });
  });
  return server.setTimeout(IDLE_PATIENCE_MS);
}
