/**
 * Takes an HTTP request from its socket to its answer: it authenticates the user, finds the route, checks who may
 * call it, and turns errors into statuses. WebSockets go on to the AMQP listener.
 */
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import {
  BrokerError,
  type ClientListener,
  type Core,
  type RunningCore,
  type User,
} from '../../../broker/index.ts';
import type { Log, Runtime } from '../../../runtime/index.ts';
import { type Call, findRoute, HttpError, ok, type Reply, type Route } from '../route.ts';
import { Staleness } from '../rows/index.ts';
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
import { namesSession, Sessions } from './sessions.ts';

const TIMEOUTS = { headersTimeout: 10_000, requestTimeout: 30_000, connectionsCheckingInterval: 5000 };
/** How long a connection may be silent. It is longer than any route takes to answer. */
const IDLE_PATIENCE_MS = 90_000;

const HEADERS = {
  'cache-control': 'no-store',
  'x-content-type-options': 'nosniff',
  'content-security-policy': "default-src 'none'; frame-ancestors 'none'",
};

/** What the server needs of a broker that has started. */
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
  const handle = async (body: Call['body']): Promise<Reply> => {
    const staleness = new Staleness();
    const reply = await route.handle({ user, body, query, headers, socket, staleness }, ...segments);
    return { ...reply, headers: { ...reply.headers, ...staleness.headers() } };
  };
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

/**
 * Passes a WebSocket to the AMQP listener. Any site's page may connect with a password that it was given. Every site
 * knows guest's, so such a page doesn't count as local.
 */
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

/** The server of the HTTP API. It opens before the broker has started, and answers 503 until it is given an `Api`. */
export class ApiServer {
  private readonly http: Server;
  private api: Api | undefined;

  constructor({ clock, log }: Runtime, mostConnections: number) {
    const bodies = new LargeBodies();
    const connections = new Connections(clock, mostConnections);
    this.http = createServer({ ...TIMEOUTS, IncomingMessage: Request }, (request, response) => {
      if (!connections.has(request.socket)) return;
      const reply = connections.serve(request.socket, () => answer(this.api, request, bodies));
      respond(response, reply, log);
    }).setTimeout(IDLE_PATIENCE_MS);
    // Node's server never listens itself, but it starts to time connections out only at this event.
    this.http.emit('listening');
    this.http.on('connection', (socket) => connections.admit(socket));
    this.http.on('upgrade', (request, socket, head) => {
      if (!connections.has(request.socket)) return void socket.destroy();
      // A WebSocket counts against the limit on AMQP connections instead.
      connections.release(request.socket);
      upgrade(this.api, request, head).catch((error: unknown) => {
        log.error({ error }, 'could not serve a WebSocket');
        socket.destroy();
      });
    });
  }

  /** Answers requests from `api` from now on, or with 503 again if it is undefined. */
  serve(api: Api | undefined): void {
    this.api = api;
  }

  /** Takes a connection from the HTTP or the HTTPS port. */
  readonly accept = (socket: Socket): void => void this.http.emit('connection', socket);

  stop(): void {
    this.http.close().closeAllConnections();
  }
}
