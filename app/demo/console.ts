/**
 * The demo serves the console itself, and passes the page's requests on to a broker that is running. So the page
 * outlives any broker, and no broker has a route that kills or cuts.
 */
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Cluster } from '../../bench/index.ts';
import { realClock, realRandom, silentLog } from '../../runtime/index.ts';
import { VIEWPOINT_HEADER, type SessionUser } from '../console/index.ts';
import {
  isPagePath,
  readObject,
  requesterOf,
  respond,
  servePage,
  Sessions,
  type Standing,
} from '../http/server/index.ts';
import { findRoute, HttpError, type Reply, type Route } from '../http/index.ts';
import { Staleness } from '../http/rows/index.ts';
import { faultRoutes } from './faults.ts';

const USUAL_PORT = 15670;
const BROKER_TIMEOUT_MS = 20_000;
const MOST_CONNECTIONS = 256;

/** A console session. It keeps the Authorization header, which the brokers check with each forwarded request. */
interface Login extends SessionUser {
  readonly authorization: string;
  isRefused: boolean;
}

interface ProxiedRequest {
  readonly method: string;
  readonly url: string;
  readonly authorization: string;
  readonly body?: string | undefined;
  /** The broker to ask if it is running. */
  readonly broker?: unknown;
}

async function forward(
  cluster: Cluster,
  { method, url, authorization, body, broker }: ProxiedRequest,
): Promise<Reply> {
  const running = cluster.brokers.filter(({ ready }) => ready);
  const inOrder = running.sort((a, b) => Number(b.name === broker) - Number(a.name === broker));
  // A broker that was just killed still counts as running, so the next is tried too. Only a GET is safe to repeat.
  for (const { httpUrl } of method === 'GET' ? inOrder : inOrder.slice(0, 1)) {
    const headers = { authorization, 'content-type': 'application/json' };
    const signal = AbortSignal.timeout(BROKER_TIMEOUT_MS);
    const reply = await fetch(httpUrl + url, { method, headers, body, signal })
      .then(async (response) => ({ status: response.status, raw: await response.text() }))
      .catch(() => undefined);
    if (reply !== undefined) return { ...reply, headers: { 'content-type': 'application/json' } };
  }
  throw new HttpError(503, running.length === 0 ? 'no broker is running' : "the broker didn't answer");
}

async function logIn(cluster: Cluster, request: IncomingMessage): Promise<Standing<Login>> {
  const { authorization = '' } = request.headers;
  const { status, raw } = await forward(cluster, { method: 'GET', url: '/api/whoami', authorization });
  if (status === 401) throw new HttpError(401, 'the login was refused');
  if (status !== 200) throw new HttpError(503, 'the broker is starting or stopping');
  const { name, tags } = JSON.parse(String(raw)) as { name: string; tags: string[] };
  const administrator = tags.includes('administrator');
  const monitor = administrator || tags.includes('monitoring');
  const login = { name, administrator, monitor, demo: true, authorization, isRefused: false };
  return () => (login.isRefused ? undefined : login);
}

async function answer(
  cluster: Cluster,
  sessions: Sessions<Login>,
  faults: readonly Route[],
  request: IncomingMessage,
): Promise<Reply> {
  if (!requesterOf(request).local) throw new HttpError(403, 'open the demo as 127.0.0.1 or localhost');
  const { method = 'GET', url = '/' } = request;
  const path = url.replace(/\/?(\?.*)?$/, '');
  const onlyReads = method === 'GET' || method === 'HEAD';
  if (isPagePath(path) && onlyReads) return servePage(path, request);
  if (path === '/api/session') return sessions.answer(request);
  if (!path.startsWith('/api/')) throw new HttpError(404, 'there is no such route');
  const login = sessions.whoIs(request);
  if (/^\/api\/demo(\/|$)/.test(path)) {
    if (!login.administrator) throw new HttpError(403, 'this takes an administrator');
    const { route, segments } = findRoute(faults, method, path);
    const call = {
      user: login,
      body: {},
      query: new URLSearchParams(),
      headers: {},
      staleness: new Staleness(),
    };
    return route.handle(call, ...segments);
  }
  const body = onlyReads ? undefined : JSON.stringify(await readObject(request));
  const broker = request.headers[VIEWPOINT_HEADER];
  const reply = await forward(cluster, { method, url, authorization: login.authorization, body, broker });
  login.isRefused ||= reply.status === 401;
  return reply;
}

/** Serves the console on loopback, on any free port if `port` is taken. */
export async function serveConsole(
  cluster: Cluster,
  port = USUAL_PORT,
): Promise<{ readonly url: string; close(): void }> {
  const sessions = new Sessions<Login>(
    { clock: realClock, random: realRandom },
    {
      logIn: (request) => logIn(cluster, request),
      describe: ({ name, administrator, monitor, demo }) => ({ name, administrator, monitor, demo }),
    },
  );
  const faults = faultRoutes(cluster);
  const server = createServer((request, response) =>
    respond(response, answer(cluster, sessions, faults, request), silentLog),
  );
  server.maxConnections = MOST_CONNECTIONS;
  const listen = (at: number): Promise<unknown> => once(server.listen(at, '127.0.0.1'), 'listening');
  await listen(port).catch(() => listen(0));
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    close: () => server.close().closeAllConnections(),
  };
}
