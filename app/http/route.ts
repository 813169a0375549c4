/** What an HTTP route is: its request, its reply and its refusals, and how a request finds its route. */
import type { IncomingHttpHeaders } from 'node:http';
import type { Socket } from 'node:net';
import type { StagingAccount, User } from '../../broker/index.ts';
import type { Staleness } from './rows/index.ts';

const ERROR_NAMES = {
  400: 'bad_request',
  401: 'not_authorized',
  403: 'forbidden',
  404: 'not_found',
  405: 'method_not_allowed',
  409: 'conflict',
  412: 'precondition_failed',
  413: 'payload_too_large',
  415: 'unsupported_media_type',
  500: 'internal_error',
  503: 'unavailable',
} as const;

/** Thrown to refuse a request. The answer's body has RabbitMQ's two fields, `error` and `reason`. */
export class HttpError extends Error {
  constructor(
    readonly status: keyof typeof ERROR_NAMES,
    reason: string,
    readonly headers: Readonly<Record<string, string>> = {},
  ) {
    super(reason);
  }

  get body(): object {
    return { error: ERROR_NAMES[this.status], reason: this.message };
  }
}

/** The JSON object that a request sent, or an empty one. */
export type Body = Readonly<Record<string, unknown>>;

/** A request whose user has been authenticated, as a route's handler gets it. */
export interface Call {
  readonly body: Body;
  readonly user: User;
  readonly query: URLSearchParams;
  readonly headers: IncomingHttpHeaders;
  /** What the handler notes here is told in the reply's headers. */
  readonly staleness: Staleness;
  /** The connection, for a route that waits and must stop when its client hangs up. */
  readonly socket?: Socket;
}

export interface Reply {
  readonly status: number;
  readonly body?: unknown;
  /** A body that isn't JSON, in place of `body`. `headers` must then give its type. */
  readonly raw?: string | Buffer;
  readonly headers?: Readonly<Record<string, string>>;
}

export type Handler = (call: Call, ...segments: string[]) => Reply | Promise<Reply>;

export interface Route {
  readonly method: 'GET' | 'PUT' | 'POST' | 'DELETE';
  /** Each `*` stands for one segment, which the handler gets decoded. */
  readonly path: string;
  /** Whether every user may call it. Otherwise only administrators may. */
  readonly forAll?: boolean;
  /** Whether a user with the tag `monitoring` may too. */
  readonly forMonitors?: boolean;
  /** Raises the usual limit of 1 MiB on the body. */
  readonly largestBodyBytes?: number;
  /** Replaces `JSON.parse`, for a body whose numbers must stay exact. */
  readonly parse?: (text: string) => unknown;
  /** For a body that is a message: opens its staging account before it is read. It may refuse the request. */
  readonly stage?: () => Promise<StagingAccount>;
  readonly handle: Handler;
}

/** Handlers by their method and path, such as `'GET /api/users/*'`. */
export type RouteTable = Readonly<Record<`${Route['method']} /${string}`, Handler>>;

/** Makes the routes of a table, all for one audience. Administrators may call every route. */
export function routesFor(audience: 'administrators' | 'monitors' | 'all', table: RouteTable): Route[] {
  return Object.entries(table).map(([key, handle]) => {
    const [method, path] = key.split(' ') as [Route['method'], string];
    return { method, path, forAll: audience === 'all', forMonitors: audience === 'monitors', handle };
  });
}

export const DONE: Reply = { status: 204 };

export function ok(body: unknown): Reply {
  return { status: 200, body };
}

export async function stored(isNew: Promise<boolean>): Promise<Reply> {
  return { status: (await isNew) ? 201 : 204 };
}

export async function deleted(gone: Promise<unknown>): Promise<Reply> {
  await gone;
  return DONE;
}

/** Returns the item, or refuses the request with a 404 if there is none. */
export function found<Item>(item: Item | undefined, what: string): Item {
  if (item === undefined) throw new HttpError(404, `there is no ${what}`);
  return item;
}

function decodeSegment(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new HttpError(400, 'the path is not percent-encoded UTF-8');
  }
}

function wildcards(pattern: string, path: string): string[] | undefined {
  const [wanted, given] = [pattern.split('/'), path.split('/')];
  const fits =
    wanted.length === given.length && wanted.every((each, at) => each === '*' || each === given[at]);
  return fits ? given.filter((_, at) => wanted[at] === '*').map(decodeSegment) : undefined;
}

export function findRoute(
  routes: readonly Route[],
  method: string,
  path: string,
): { readonly route: Route; readonly segments: string[] } {
  const fitting = routes.flatMap((route) => {
    const segments = wildcards(route.path, path);
    return segments === undefined ? [] : [{ route, segments }];
  });
  if (fitting.length === 0) throw new HttpError(404, 'there is no such route (write the vhost / as %2F)');
  const chosen = fitting.find(({ route }) => route.method === (method === 'HEAD' ? 'GET' : method));
  if (chosen !== undefined) return chosen;
  const allow = fitting.map(({ route }) => route.method).join(', ');
  throw new HttpError(405, `this route takes ${allow}`, { allow });
}

/** Makes a comparison for `sort`, by the first of these text fields that differs. */
export function byFields<Name extends string>(
  ...names: Name[]
): (a: Readonly<Record<Name, string>>, b: Readonly<Record<Name, string>>) => number {
  return (a, b) => {
    const name = names.find((each) => a[each] !== b[each]);
    if (name === undefined) return 0;
    return a[name] < b[name] ? -1 : 1;
  };
}
